//! Running a guard or a body on a stack.

use smallvec::SmallVec;
use trapline_term::heap::FragmentBuilder;
use trapline_term::{Term, TermRef, atoms};

use super::CallingProcess;
use super::head::Bound;
use crate::guards::{Function, Value, cost};

/// Steps that leave one value on the stack.
pub(super) struct Expression(pub(super) Vec<Op>);

pub(super) enum Op {
    Constant(Term),
    Variable(usize),
    Row,
    SelfPid,
    Node,
    /// Makes a term of this many values.
    Build(Shape, usize),
    Call(Function, usize),
    /// Follows each operand of `andalso` and `orelse` but the last, and may skip the others.
    Branch {
        stop_at: bool,
        to: usize,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Tuple,
    /// The last value is the tail.
    List,
    /// Keys and values take turns.
    Map,
}

/// What an expression can see.
pub(super) struct Scope<'h> {
    pub(super) row: TermRef<'h>,
    pub(super) bound: Bound<'h>,
    pub(super) caller: CallingProcess,
}

impl Expression {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn is_row(&self) -> bool {
        matches!(self.0[..], [Op::Row])
    }

    /// As a guard: a call that fails anywhere in it fails the guard.
    pub(super) fn holds<'h>(&'h self, scope: &Scope<'h>) -> bool {
        self.run(scope, || None).is_some_and(|value| value.get() == atoms::TRUE)
    }

    /// As a body: a call that fails gives the atom `'EXIT'`, and the rest goes on.
    pub(super) fn value<'h>(&'h self, scope: &Scope<'h>) -> Value<'h> {
        self.run(scope, || Some(atoms::EXIT.into())).unwrap_or(atoms::EXIT.into())
    }

    fn run<'h>(
        &'h self,
        scope: &Scope<'h>,
        failure: fn() -> Option<Value<'h>>,
    ) -> Option<Value<'h>> {
        let mut stack = SmallVec::<[Value<'h>; 8]>::new();
        let mut next = 0;
        while let Some(op) = self.0.get(next) {
            next += 1;
            let value = match *op {
                Op::Constant(ref term) => Some(term.as_ref().into()),
                Op::Variable(slot) => Some(scope.bound[slot].into()),
                Op::Row => Some(scope.row.into()),
                Op::SelfPid => scope.caller.pid.map(|pid| Term::from(pid).into()),
                Op::Node => Some(scope.caller.node.into()),
                Op::Build(shape, len) => Some(shape.build(stack.drain(stack.len() - len..)).into()),
                Op::Call(function, arity) => {
                    let first = stack.len() - arity;
                    let result = call(function, &stack[first..]);
                    stack.truncate(first);
                    result
                }
                Op::Branch { stop_at, to } => {
                    let operand = stack.pop()?.get().as_bool();
                    if operand == Some(!stop_at) {
                        continue;
                    }
                    next = to;
                    operand.map(Value::from)
                }
            };
            stack.push(value.or_else(failure)?);
        }
        stack.pop()
    }
}

fn call<'h>(function: Function, arguments: &[Value<'h>]) -> Option<Value<'h>> {
    let lasting = arguments.iter().map(|argument| match argument {
        Value::Borrowed(term) => Some(*term),
        Value::Owned(_) => None,
    });
    match lasting.collect::<Option<Bound<'h>>>() {
        Some(arguments) => function(&arguments).ok(),
        // The result may be a part of an argument that is about to be dropped.
        None => {
            let arguments: Bound<'_> = arguments.iter().map(Value::get).collect();
            function(&arguments).ok().map(|result| result.into_term().into())
        }
    }
}

impl Shape {
    pub(super) fn build<'h>(self, parts: impl ExactSizeIterator<Item = Value<'h>>) -> Term {
        let len = parts.len();
        FragmentBuilder::build(|builder| {
            for part in parts {
                match part {
                    Value::Owned(term) => builder.term(term),
                    Value::Borrowed(term) => {
                        cost::walk(term);
                        builder.copy(term);
                    }
                }
            }
            match self {
                Self::Tuple => builder.tuple(len),
                Self::List => builder.list_with_tail(len - 1),
                Self::Map => {
                    let _last_wins = builder.map(len / 2);
                }
            }
        })
    }
}
