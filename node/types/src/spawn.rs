//! What a process is started with, and what it may return.

use std::any::Any;
use std::fmt::{self, Display};

use trapline_term::{Atom, Pid};

use crate::{Bound, Priority, Reason};

/// What a process was started with.
#[derive(Debug, Clone, Copy)]
pub enum Origin {
    /// A function with the `process` attribute.
    Function(&'static FunctionName),
    /// A closure or a plain function, by its type's name.
    Closure(fn() -> &'static str),
    /// A module, function and arity that an interpreter runs.
    Interpreted(Atom, Atom, u8),
    /// Nothing: it is the mailbox of a tokio task.
    Mailbox,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Function(name) => name.fmt(f),
            Self::Closure(name) => f.write_str(name()),
            Self::Interpreted(module, name, arity) => write!(f, "{module:?}:{name:?}/{arity}"),
            Self::Mailbox => f.write_str("mailbox"),
        }
    }
}

/// `module:function/arity`.
#[derive(Debug)]
pub struct FunctionName {
    /// A Rust module path, whose last part is the module.
    pub path: &'static str,
    /// The function's own name.
    pub function: &'static str,
    /// How many arguments it takes, not counting its `Process`.
    pub arity: u32,
}

impl FunctionName {
    /// The last part of the path.
    pub fn module(&self) -> &'static str {
        self.path.rsplit("::").next().unwrap_or(self.path)
    }
}

impl fmt::Display for FunctionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}/{}", self.module(), self.function, self.arity)
    }
}

/// How a process starts out.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SpawnOptions {
    /// Its priority.
    pub priority: Priority,
    /// Its memory limit in bytes.
    pub memory_limit: Option<u64>,
    /// The bound of its mailbox.
    pub bound: Option<Bound>,
    /// A name to register it under.
    pub register: Option<String>,
    /// Where its output goes, on any node. `None` stands for its own node's output.
    pub group_leader: Option<Pid>,
}

/// What a closure that is spawned may return.
#[diagnostic::on_unimplemented(
    message = "a spawned closure returns `()` or `Result<(), E>`, not `{Self}`"
)]
pub trait Outcome: 'static {
    /// The exit reason that it stands for.
    fn into_reason(self) -> Reason;
}

impl Outcome for () {
    fn into_reason(self) -> Reason {
        Reason::NORMAL
    }
}

impl<E: Display + 'static> Outcome for Result<(), E> {
    fn into_reason(self) -> Reason {
        let Err(error) = self else { return Reason::NORMAL };
        (&error as &dyn Any).downcast_ref().cloned().unwrap_or_else(|| Reason::error(error))
    }
}

/// A closure that loops for ever returns `!`, which stable Rust can name only as a function's result.
impl Outcome for <fn() -> ! as Returns>::Output {
    fn into_reason(self) -> Reason {
        self
    }
}

/// Names what a function returns.
pub trait Returns {
    /// That type.
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}
