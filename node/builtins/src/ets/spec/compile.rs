//! Turning a guard or a body into steps.

use trapline_term::{Term, TermRef, View, atom};

use super::expression::{Expression, Op, Shape};
use super::head::{Variables, variable_number};
use crate::ets::SpecError;
use crate::guards::data::boolean;
use crate::guards::{self, Function, Value};

/// What one term of an expression means.
pub(super) enum Form<'h> {
    Constant(TermRef<'h>),
    Variable(u64),
    /// `'$_'`.
    Row,
    /// `'$$'`.
    Bindings,
    Build(Shape, Vec<TermRef<'h>>),
    /// Any other tuple, with the function's name first.
    Call(&'h [TermRef<'h>]),
}

impl<'h> Form<'h> {
    pub(super) fn of(term: TermRef<'h>) -> Self {
        match term.view() {
            View::Atom(atom) if atom == atom!("$_") => Self::Row,
            View::Atom(atom) if atom == atom!("$$") => Self::Bindings,
            View::Tuple(&[tag, value]) if tag == atom!("const") => Self::Constant(value),
            View::Tuple(&[only]) if let Some(elements) = only.as_tuple() => {
                Self::Build(Shape::Tuple, elements.to_vec())
            }
            View::Tuple(call) => Self::Call(call),
            View::List(mut list) if !term.is_nil() => {
                let mut parts: Vec<_> = list.by_ref().collect();
                parts.push(list.rest());
                Self::Build(Shape::List, parts)
            }
            View::Map(map) => {
                Self::Build(Shape::Map, map.iter().flat_map(<[_; 2]>::from).collect())
            }
            _ => variable_number(term).map_or(Self::Constant(term), Self::Variable),
        }
    }
}

enum Task<'h> {
    Compile(TermRef<'h>),
    Emit(Op),
    /// Points this many of the latest open branches at the next step.
    Land(usize),
}

struct Compiler<'h> {
    variables: &'h Variables,
    /// The last is done first.
    tasks: Vec<Task<'h>>,
    ops: Vec<Op>,
    open_branches: Vec<usize>,
    /// No branch lands past this step.
    last_landing: usize,
}

pub(super) fn expression(
    term: TermRef<'_>,
    variables: &Variables,
) -> Result<Expression, SpecError> {
    let tasks = vec![Task::Compile(term)];
    let mut compiler =
        Compiler { variables, tasks, ops: Vec::new(), open_branches: Vec::new(), last_landing: 0 };
    while let Some(task) = compiler.tasks.pop() {
        match task {
            Task::Compile(term) => compiler.compile(term)?,
            Task::Emit(op) => compiler.emit(op),
            Task::Land(count) => compiler.land(count),
        }
    }
    Ok(Expression(compiler.ops))
}

impl<'h> Compiler<'h> {
    fn compile(&mut self, term: TermRef<'h>) -> Result<(), SpecError> {
        match Form::of(term) {
            Form::Constant(value) => self.emit(Op::Constant(value.to_term())),
            Form::Variable(number) => {
                let slot = self.variables.get(&number);
                self.emit(Op::Variable(*slot.ok_or_else(|| SpecError::Unbound(term.to_term()))?));
            }
            Form::Row => self.emit(Op::Row),
            Form::Bindings => {
                self.ops.extend(self.variables.values().copied().map(Op::Variable));
                self.emit(Op::Constant(Term::nil()));
                self.emit(Op::Build(Shape::List, self.variables.len() + 1));
            }
            Form::Build(shape, parts) => self.apply(Op::Build(shape, parts.len()), &parts),
            Form::Call(call) => {
                self.call(call).ok_or_else(|| SpecError::BadCall(term.to_term()))?;
            }
        }
        Ok(())
    }

    fn call(&mut self, call: &'h [TermRef<'h>]) -> Option<()> {
        const ALL: Function =
            |all| all.iter().try_fold(true, |a, &b| Ok(a & boolean(b)?)).map(Value::from);
        const ANY: Function =
            |all| all.iter().try_fold(false, |a, &b| Ok(a | boolean(b)?)).map(Value::from);

        let (name, arguments) = call.split_first()?;
        match (name.as_atom()?.as_str(), arguments.len()) {
            ("self", 0) => self.emit(Op::SelfPid),
            ("node", 0) => self.emit(Op::Node),
            ("andalso", _) => self.short_circuit(false, arguments)?,
            ("orelse", _) => self.short_circuit(true, arguments)?,
            ("and", arity @ 1..) => self.apply(Op::Call(ALL, arity), arguments),
            ("or", arity @ 1..) => self.apply(Op::Call(ANY, arity), arguments),
            (name, arity) => self.apply(Op::Call(guards::find(name, arity)?, arity), arguments),
        }
        Some(())
    }

    fn apply(&mut self, op: Op, operands: &[TermRef<'h>]) {
        self.tasks.push(Task::Emit(op));
        self.tasks.extend(operands.iter().rev().copied().map(Task::Compile));
    }

    fn short_circuit(&mut self, stop_at: bool, operands: &[TermRef<'h>]) -> Option<()> {
        let (&last, others) = operands.split_last()?;
        self.tasks.extend([Task::Land(others.len()), Task::Compile(last)]);
        for &operand in others.iter().rev() {
            self.tasks.extend([Task::Emit(Op::Branch { stop_at, to: 0 }), Task::Compile(operand)]);
        }
        Some(())
    }

    fn emit(&mut self, op: Op) {
        let op = match op {
            Op::Build(shape, len) if let Some(parts) = self.take_constants(len) => {
                Op::Constant(shape.build(parts.into_iter()))
            }
            Op::Branch { .. } => {
                self.open_branches.push(self.ops.len());
                op
            }
            op => op,
        };
        self.ops.push(op);
    }

    /// The last `len` operands, if all are constants. A string is then built once, not for each row.
    fn take_constants(&mut self, len: usize) -> Option<Vec<Value<'h>>> {
        let first = self.ops.len().checked_sub(len).filter(|&first| first >= self.last_landing)?;
        self.ops[first..].iter().all(|op| matches!(op, Op::Constant(_))).then(|| {
            let constant = |op| if let Op::Constant(term) = op { Some(term.into()) } else { None };
            self.ops.drain(first..).filter_map(constant).collect()
        })
    }

    fn land(&mut self, count: usize) {
        self.last_landing = self.ops.len();
        for branch in self.open_branches.drain(self.open_branches.len() - count..) {
            if let Op::Branch { to, .. } = &mut self.ops[branch] {
                *to = self.last_landing;
            }
        }
    }
}
