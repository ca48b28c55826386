//! `open_port`, and the refusal of drivers in C.

use std::collections::BTreeMap;
use std::ffi::{CString, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::Arc;

use rustix::fs::Access;
use tokio::io::Interest;
use tokio::sync::Semaphore;
use trapline_builtins::blocking;
use trapline_runtime::internal::beam::as_trap;
use trapline_term::{Atom, Port, Term, TermRef, atom, atoms};

use super::descriptor::Descriptor;
use super::frames::Framing;
use super::pipe::{Ends, Options, Pipe};
use super::program::Program;
use crate::bif::os::env::environment;
use crate::bif::prim_file::names::Name;
use crate::bif::support::posix::posix;
use crate::vm::{Chars, Context, Fault, FromTerm, Reply, Result, options};

bifs! { "erlang":
    "open_port" / 2 => traps open,
}

bifs! { "erl_ddll":
    "format_error_int" / 1 => pure explain,
    "loaded_drivers" / 0 => pure no_drivers,
    "try_load" / 3 => pure refuse_driver,
    "try_unload" / 2 => pure unload_driver,
}

/// The drivers that are linked into OTP. `{spawn, Command}` means one of them if it starts with its name.
const DRIVERS: [&[u8]; 4] = [b"ram_file_drv", b"sctp_inet", b"tcp_inet", b"udp_inet"];

/// Starting a program takes a thread for a moment, so a burst of them takes turns at that.
static STARTING: Semaphore = Semaphore::const_new(4);

/// The second argument of `open_port`.
#[derive(Default)]
struct Settings {
    pipe: Options,
    program: Program,
    args: Option<Vec<CString>>,
    arg0: Option<CString>,
    /// `None` unsets a variable.
    env: Vec<(CString, Option<CString>)>,
}

/// A file name or a string, in UTF-8, or the bytes of a binary.
fn text(term: TermRef<'_>) -> Option<CString> {
    let mut bytes = Name::from_term(term)?.0.ok()?.into_os_string().into_vec();
    while bytes.pop_if(|last| *last == 0).is_some() {}
    CString::new(bytes).ok()
}

fn variable(pair: TermRef<'_>) -> Option<(CString, Option<CString>)> {
    // Unlike a file's name, these can't be made of atoms.
    let is_string = |term: &TermRef<'_>| {
        term.as_list().is_some_and(|mut all| all.all(|it| it.as_atom().is_none()))
    };
    let text = |term| text(Some(term).filter(is_string)?);
    let (name, value) = <(TermRef<'_>, TermRef<'_>)>::from_term(pair)?;
    let name =
        text(name).filter(|name| !name.is_empty() && !name.as_bytes()[1..].contains(&b'='))?;
    let is_unset = value == atoms::FALSE || value.is_nil();
    Some((name, if is_unset { None } else { Some(text(value)?) }))
}

/// The low and the high mark of a queue.
fn limits(term: TermRef<'_>) -> Option<(usize, usize)> {
    if term == atom!("disabled") {
        return Some((usize::MAX, usize::MAX));
    }
    let (low, high) = <(usize, usize)>::from_term(term)?;
    (low > 0 && high > 0).then_some((low.min(high), high))
}

impl Settings {
    fn read(list: TermRef<'_>) -> Option<Self> {
        let (mut settings, mut line, mut prefix) = (Self::default(), None, None);
        let Self { pipe, program, args, arg0, env } = &mut settings;
        options::each(list, |option| {
            match option {
                ("packet", Some(size)) => {
                    prefix = Some(usize::from_term(size).filter(|size| matches!(size, 1 | 2 | 4))?);
                }
                ("stream", None) => prefix = None,
                ("line", None) => line = Some(512),
                ("line", Some(max)) => line = Some(usize::from_term(max).filter(|&max| max > 0)?),
                ("binary", None) => pipe.is_binary = true,
                ("eof", None) => pipe.outlives_input = true,
                ("exit_status", None) => pipe.reports_exit = true,
                ("parallelism", Some(flag)) => pipe.parallelism = flag.as_bool()?,
                ("busy_limits_port", Some(marks)) => pipe.busy_limits = limits(marks)?,
                // A command goes straight to the port's own queue, so there is no other to limit.
                ("busy_limits_msgq", Some(marks)) => _ = limits(marks)?,
                ("in", None) => program.is_read = true,
                ("out", None) => program.is_written = true,
                ("use_stdio", None) => program.keeps_stdio = false,
                ("nouse_stdio", None) => program.keeps_stdio = true,
                ("stderr_to_stdout", None) => program.merges_stderr = true,
                ("cd", Some(folder)) => program.folder = Some(text(folder)?),
                ("args", Some(all)) => {
                    *args = Some(all.as_list()?.map(text).collect::<Option<_>>()?);
                }
                ("arg0", Some(name)) => *arg0 = Some(text(name)?),
                ("env", Some(all)) => *env = all.as_list()?.map(variable).collect::<Option<_>>()?,
                // These are for Windows.
                ("hide" | "overlapped_io", None) => {}
                _ => return None,
            }
            Some(())
        })?;
        pipe.framing = match (line, prefix) {
            (None, None) => Framing::Stream,
            (Some(longest), None) => Framing::Lines(longest),
            (None, Some(width)) => Framing::Prefixed(width),
            (Some(_), Some(_)) => return None,
        };
        if !program.is_read && !program.is_written {
            (program.is_read, program.is_written) = (true, true);
        }
        (!(program.merges_stderr && program.keeps_stdio)).then_some(settings)
    }

    /// The node's environment, with the changes that the option `env` asks for.
    fn variables(&self, mut all: BTreeMap<OsString, OsString>) -> Vec<CString> {
        let raw = |text: &CString| OsString::from_vec(text.as_bytes().into());
        for (name, value) in &self.env {
            match value {
                Some(value) => all.insert(raw(name), raw(value)),
                None => all.remove(&raw(name)),
            };
        }
        let pairs = all.iter().map(|(name, value)| [name.as_bytes(), value.as_bytes()].join(&b'='));
        pairs.filter_map(|pair| CString::new(pair).ok()).collect()
    }
}

async fn open<'h>(cx: &mut Context<'h>, what: TermRef<'h>, list: TermRef<'h>) -> Result<'h, Port> {
    let mut settings = Settings::read(list).ok_or(Fault::Cause(atom!("badopt")))?;
    let (kind, parts) = what.as_tuple().and_then(<[_]>::split_first).ok_or(Fault::Badarg)?;
    let kind = kind.as_atom().ok_or(Fault::Badarg)?.as_str();
    if kind != "spawn_executable" && (settings.args.is_some() || settings.arg0.is_some()) {
        return Err(Fault::Badarg);
    }
    let (name, ends) = match (kind, parts) {
        ("fd", &[input, output]) if !settings.pipe.reports_exit => {
            let numbers = i32::from_term(input).zip(i32::from_term(output));
            let (input, output) = numbers.ok_or(Fault::Badarg)?;
            (format!("{input}/{output}").into_bytes(), share(input, output, &settings.program))
        }
        ("spawn" | "spawn_driver" | "spawn_executable", &[command]) => {
            let name = text(command).filter(|name| !name.is_empty()).ok_or(Fault::Badarg)?;
            let word = name.as_bytes().split(|&byte| byte == b' ').next().unwrap_or_default();
            if kind == "spawn_driver" || kind == "spawn" && DRIVERS.contains(&word) {
                return Err(Fault::unsupported(cx, (atom!("driver"), command)));
            }
            let variables = settings.variables(environment(cx).0.read().clone());
            let mut program = Program { variables, ..std::mem::take(&mut settings.program) };
            (program.path, program.args) = if kind == "spawn" {
                let line = CString::new([b"exec ", name.as_bytes()].concat()).unwrap_or_default();
                (c"/bin/sh".into(), vec![c"sh".into(), c"-c".into(), line])
            } else {
                let arg0 = settings.arg0.unwrap_or_else(|| name.clone());
                (name.clone(), [vec![arg0], settings.args.unwrap_or_default()].concat())
            };
            (name.into_bytes(), start(program).await)
        }
        _ => return Err(Fault::Badarg),
    };
    let (ends, owner) = (ends.map_err(|error| posix(&error))?, Arc::clone(&cx.process.pcb));
    Pipe::open(&owner, name, settings.pipe, ends).ok_or(Fault::Badarg)
}

fn share(input: i32, output: i32, program: &Program) -> io::Result<Ends> {
    Ok(Ends {
        input: program
            .is_read
            .then(|| Descriptor::shared(input, Interest::READABLE))
            .transpose()?,
        output: program
            .is_written
            .then(|| Descriptor::shared(output, Interest::WRITABLE))
            .transpose()?,
        child: None,
    })
}

async fn start(program: Program) -> io::Result<Ends> {
    let _turn = as_trap(&"open_port", STARTING.acquire()).await;
    blocking(move || {
        rustix::fs::access(&program.path, Access::EXEC_OK)?;
        program.start()
    })
    .await
}

fn refuse_driver(_path: TermRef<'_>, name: Term, _options: TermRef<'_>) -> Reply<(), Term> {
    Reply(Err((atom!("notsup"), (atom!("driver"), name)).into()))
}

fn unload_driver(_name: TermRef<'_>, _options: TermRef<'_>) -> Reply<()> {
    Reply(Err(atom!("not_loaded")))
}

fn no_drivers() -> Reply<Term> {
    Reply(Ok(Term::nil()))
}

fn explain(error: TermRef<'_>) -> Option<Chars<&'static str>> {
    Some(Chars(match <(Atom, TermRef<'_>)>::from_term(error) {
        Some((tag, _)) if tag == atom!("notsup") => "Trapline loads no port drivers",
        _ => (error == atom!("not_loaded")).then_some("Driver is not loaded")?,
    }))
}
