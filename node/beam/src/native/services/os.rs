//! The module `os`, but for its clocks.
//!
//! Changing the real environment is unsound while other threads run. So a node works on a copy, as
//! OTP does, and Rust code doesn't see what `putenv` sets.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread;

use parking_lot::RwLock;
use trapline_builtins::unicode::{Encoding, characters_to_binary};
use trapline_runtime::blocking;
use trapline_runtime::internal::{core, reductions};
use trapline_term::view::Map;
use trapline_term::{Term, TermRef, atom, atoms};

use super::posix;
use crate::native::{Chars, Context, Fault, FromTerm, Items, Result};

natives! { "os":
    "cmd" / 1 => traps command,
    "cmd" / 2 => traps command_with,
    "env" / 0 => plain all,
    "getenv" / 1 => plain get,
    "getpid" / 0 => pure pid,
    "putenv" / 2 => plain put,
    "unsetenv" / 1 => plain unset,
}

/// A shell reports a command that a signal has ended as this plus the signal's number.
const SIGNALLED: i32 = 128;

struct Environment(RwLock<BTreeMap<String, String>>);

impl Default for Environment {
    fn default() -> Self {
        let text = |raw: std::ffi::OsString| raw.to_string_lossy().into_owned();
        let variables = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
        Self(RwLock::new(variables.collect()))
    }
}

fn environment(cx: &Context<'_>) -> Arc<Environment> {
    core(cx.guest.node()).extension()
}

/// A string without a NUL.
struct Value(String);

/// A variable's name, which has no `=` either, unless it starts with one.
struct Variable(String);

impl<'h> FromTerm<'h> for Value {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        let character = |item| u32::from_term(item).and_then(char::from_u32).filter(|&c| c != '\0');
        let text: String = term.as_list()?.map(character).collect::<Option<_>>()?;
        reductions::spend(text.len() / 16);
        Some(Self(text))
    }
}

impl<'h> FromTerm<'h> for Variable {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        let Value(name) = Value::from_term(term)?;
        (!name.chars().skip(1).any(|character| character == '=')).then_some(Self(name))
    }
}

fn all<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    let environment = environment(cx);
    let variables = environment.0.read();
    cx.make(Items(variables.iter().map(|(name, value)| (Chars(name), Chars(value)))))
}

fn get<'h>(cx: &mut Context<'h>, Variable(name): Variable) -> TermRef<'h> {
    let value = environment(cx).0.read().get(&name).cloned();
    value.map_or(atoms::FALSE.into(), |value| cx.make(Chars(value)))
}

fn put(cx: &mut Context<'_>, Variable(name): Variable, Value(value): Value) -> bool {
    environment(cx).0.write().insert(name, value);
    true
}

fn unset(cx: &mut Context<'_>, Variable(name): Variable) -> bool {
    environment(cx).0.write().remove(&name);
    true
}

fn pid() -> Chars<String> {
    Chars(std::process::id().to_string())
}

async fn command<'h>(cx: &mut Context<'h>, line: TermRef<'h>) -> Result<'h, Term> {
    Ok(run(cx, line, u64::MAX).await?.0)
}

async fn command_with<'h>(
    cx: &mut Context<'h>,
    line: TermRef<'h>,
    options: Map<'h>,
) -> Result<'h, Term> {
    let limit = match options.get(atom!("max_size")).filter(|&size| size != atom!("infinity")) {
        Some(size) => usize::from_term(size).ok_or(Fault::Badarg)? as u64,
        None => u64::MAX,
    };
    match run(cx, line, limit).await? {
        (output, status @ 1..)
            if options.get(atom!("exception_on_failure")) == Some(atoms::TRUE.into()) =>
        {
            Err(Fault::Error(cx.make((atom!("command_failed"), output, status))))
        }
        (output, _) => Ok(output),
    }
}

/// What a shell's command writes to stdout and stderr, up to `limit` bytes, and its exit status.
async fn run<'h>(cx: &mut Context<'h>, line: TermRef<'h>, limit: u64) -> Result<'h, (Term, i32)> {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").env_clear().envs(&*environment(cx).0.read()).stdin(Stdio::null());
    match line.as_atom() {
        Some(line) => shell.arg(line.as_str()),
        None => {
            let line = characters_to_binary(line, Encoding::Utf8, Encoding::Utf8).await;
            shell.arg(&*String::from_utf8_lossy(&line.or(Err(Fault::Badarg))?))
        }
    };
    let ended = blocking(move || -> io::Result<_> {
        let (bytes, status) = output_of(shell, limit)?;
        let latin1 = || Term::list(bytes.iter().map(|&byte| byte.into()));
        Ok((str::from_utf8(&bytes).map_or_else(|_| latin1(), Term::charlist), status))
    });
    ended.await.map_err(|error| posix(&error).into())
}

/// As in OTP, a command that reaches the limit is not waited for, and counts as a success.
fn output_of(mut shell: Command, limit: u64) -> io::Result<(Vec<u8>, i32)> {
    let (reader, writer) = io::pipe()?;
    let mut child = shell.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // It holds the pipe open.
    drop(shell);
    let mut bytes = Vec::new();
    let read = reader.take(limit).read_to_end(&mut bytes);
    if bytes.len() as u64 == limit {
        // Unless something waits for it, it stays a zombie.
        thread::Builder::new().name("trapline-cmd".into()).spawn(move || child.wait())?;
        return Ok((bytes, 0));
    }
    let status = child.wait()?;
    read?;
    Ok((bytes, status.signal().map(|signal| SIGNALLED + signal).or(status.code()).unwrap_or(0)))
}
