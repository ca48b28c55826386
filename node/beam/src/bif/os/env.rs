//! Environment variables.
//!
//! Changing the real environment is unsound while other threads run. So a node works on a copy, as
//! OTP does, and Rust code doesn't see what `putenv` sets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use parking_lot::RwLock;
use trapline_runtime::internal::beam::{core, reductions};
use trapline_term::{Term, TermRef, atoms};

use crate::vm::{Context, FromTerm, Items};

bifs! { "os":
    "env" / 0 => plain all,
    "getenv" / 1 => plain get,
    "putenv" / 2 => plain put,
    "unsetenv" / 1 => plain unset,
}

/// It keeps bytes, so a command inherits a variable that isn't UTF-8 unchanged.
pub(crate) struct Environment(pub(crate) RwLock<BTreeMap<OsString, OsString>>);

impl Default for Environment {
    fn default() -> Self {
        Self(RwLock::new(std::env::vars_os().collect()))
    }
}

pub(crate) fn environment(cx: &Context<'_>) -> Arc<Environment> {
    core(cx.process.node()).extension()
}

/// A string without a NUL.
struct Value(OsString);

/// A variable's name, which has no `=` either, unless it starts with one.
struct Variable(OsString);

impl<'h> FromTerm<'h> for Value {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        let character = |item| u32::from_term(item).and_then(char::from_u32).filter(|&c| c != '\0');
        let text: String = term.as_list()?.map(character).collect::<Option<_>>()?;
        reductions::spend(text.len() / 16);
        Some(Self(text.into()))
    }
}

impl<'h> FromTerm<'h> for Variable {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        let Value(name) = Value::from_term(term)?;
        (!name.as_bytes().iter().skip(1).any(|&byte| byte == b'=')).then_some(Self(name))
    }
}

/// UTF-8 if the bytes are that, and otherwise Latin-1.
fn text_of(bytes: &[u8]) -> Term {
    let latin1 = || Term::list(bytes.iter().map(|&byte| byte.into()));
    str::from_utf8(bytes).map_or_else(|_| latin1(), Term::charlist)
}

fn all<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    let environment = environment(cx);
    let variables = environment.0.read();
    let text = |raw: &OsString| text_of(raw.as_bytes());
    cx.make(Items(variables.iter().map(|(name, value)| (text(name), text(value)))))
}

fn get(cx: &mut Context<'_>, Variable(name): Variable) -> Term {
    environment(cx).0.read().get(&name).map_or(atoms::FALSE.into(), |it| text_of(it.as_bytes()))
}

fn put(cx: &mut Context<'_>, Variable(name): Variable, Value(value): Value) -> bool {
    environment(cx).0.write().insert(name, value);
    true
}

fn unset(cx: &mut Context<'_>, Variable(name): Variable) -> bool {
    environment(cx).0.write().remove(&name);
    true
}
