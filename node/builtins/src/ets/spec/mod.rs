//! Match specs: small programs that pick rows and make a result of each.
//!
//! Heads and expressions compile to flat lists of steps, so no depth overflows the stack.

mod compile;
mod expression;
mod head;
mod replace;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use trapline_runtime::internal::builtins::{Trap, reductions};
use trapline_term::view::List;
use trapline_term::{Atom, Pid, Term, TermRef, atom, atoms};

use self::expression::{Expression, Scope};
use self::head::Head;
pub(super) use self::head::{is_literal, is_open};
use super::{Result, SpecError, steps};
use crate::guards::Value;
use crate::guards::cost::{self, PARTS_PER_REDUCTION};

/// A compiled match spec: `[{Head, Guards, Body}]`, as in Erlang.
///
/// The first clause whose head matches a row, and whose guards are all `true`, gives the result.
/// Make one from a term with [`MatchSpec::new`], or from text with `parse`. Cloning is cheap.
#[derive(Clone)]
pub struct MatchSpec(Arc<Program>);

struct Program {
    source: Term,
    clauses: Vec<Clause>,
}

struct Clause {
    head: Head,
    guards: Vec<Expression>,
    result: Expression,
}

/// Who runs an operation: whose access is checked, and what `{self}` and `{node}` give.
#[derive(Clone, Copy, Debug)]
pub struct CallingProcess {
    /// `None` outside any process.
    pub pid: Option<Pid>,
    /// The name of its node.
    pub node: Atom,
}

impl MatchSpec {
    /// Compiles a spec.
    pub fn new(spec: &Term) -> Result<Self, SpecError> {
        cost::walk(spec.as_ref());
        let clauses = list(spec.as_ref())?.map(Clause::compile).collect::<Result<_, _>>()?;
        Ok(Self(Arc::new(Program { source: spec.clone(), clauses })))
    }

    /// The spec that gives each row that matches `pattern`.
    pub fn objects(pattern: &Term) -> Result<Self, SpecError> {
        Self::giving(pattern, atom!("$_"))
    }

    /// The spec that gives the list of `pattern`'s variables for each row that matches it.
    pub fn bindings(pattern: &Term) -> Result<Self, SpecError> {
        Self::giving(pattern, atom!("$$"))
    }

    pub(super) fn giving(pattern: &Term, result: Atom) -> Result<Self, SpecError> {
        let clause = Term::tuple([pattern.clone(), Term::nil(), Term::list([result.into()])]);
        Self::new(&Term::list([clause]))
    }

    /// The term that it was compiled from.
    pub fn source(&self) -> &Term {
        &self.0.source
    }

    /// The result for a row, if a clause takes it.
    pub(super) fn result(&self, row: &Term, caller: CallingProcess) -> Option<Term> {
        let (clause, scope) = self.choose(row, caller)?;
        Some(if clause.result.is_row() { row.clone() } else { clause.value(&scope).into_term() })
    }

    /// Whether the result for a row is `true`.
    pub(super) fn accepts(&self, row: &Term, caller: CallingProcess) -> bool {
        self.choose(row, caller)
            .is_some_and(|(clause, scope)| clause.value(&scope).get() == atoms::TRUE)
    }

    /// What each head that can match a row says of its key.
    pub(super) fn key_patterns(&self, key_position: usize) -> impl Iterator<Item = TermRef<'_>> {
        self.clause_sources().filter_map(move |[head, ..]| match head.as_tuple() {
            Some(elements) => elements.get(key_position - 1).copied(),
            None => head::is_variable(head).then_some(head),
        })
    }

    fn clause_sources(&self) -> impl Iterator<Item = [TermRef<'_>; 3]> {
        let clauses = self.source().as_list().into_iter().flatten();
        clauses.filter_map(|clause| clause.as_tuple()?.try_into().ok())
    }

    fn choose<'a>(
        &'a self,
        row: &'a Term,
        caller: CallingProcess,
    ) -> Option<(&'a Clause, Scope<'a>)> {
        let mut scope = Scope { row: row.as_ref(), bound: Default::default(), caller };
        let mut steps = 0;
        let clause = self.0.clauses.iter().find(|clause| {
            clause.head.matches(scope.row, &mut scope.bound, &mut steps)
                && clause.guards.iter().all(|guard| {
                    steps += guard.len();
                    guard.holds(&scope)
                })
        });
        reductions::spend(steps / PARTS_PER_REDUCTION);
        Some((clause?, scope))
    }
}

/// `ets:match_spec_run/2`: the results for any terms, in their order.
pub fn run_spec(
    spec: MatchSpec,
    caller: CallingProcess,
    terms: impl Iterator<Item = Result<Term>>,
) -> impl Trap<Output = Result<Vec<Term>>> {
    steps::filter_map(&"ets:match_spec_run", terms, move |term| Ok(spec.result(&term?, caller)))
}

impl Clause {
    fn compile(clause: TermRef<'_>) -> Result<Self, SpecError> {
        let malformed = || SpecError::BadClause(clause.to_term());
        let Some(&[head, guards, body]) = clause.as_tuple() else { return Err(malformed()) };
        let (head, variables) = Head::compile(head)?;
        let compile_all = |terms| -> Result<Vec<_>, SpecError> {
            list(terms)?.map(|term| compile::expression(term, &variables)).collect()
        };
        let guards = compile_all(guards)?;
        // No expression has an effect, so only a body's last one need run.
        let result = compile_all(body)?.pop().ok_or_else(malformed)?;
        Ok(Self { head, guards, result })
    }

    fn value<'a>(&'a self, scope: &Scope<'a>) -> Value<'a> {
        reductions::spend(self.result.len() / PARTS_PER_REDUCTION);
        self.result.value(scope)
    }
}

fn list(term: TermRef<'_>) -> Result<List<'_>, SpecError> {
    term.as_list().ok_or_else(|| SpecError::NotList(term.to_term()))
}

impl FromStr for MatchSpec {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        Self::new(&text.parse()?)
    }
}

impl fmt::Display for MatchSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.source(), f)
    }
}

impl fmt::Debug for MatchSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MatchSpec({self})")
    }
}
