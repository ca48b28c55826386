//! The module `prim_tty`, on which OTP's shell and its standard streams run.
//!
//! A terminal is the name of its output stream. What OTP 27 calls otherwise is declared beside.

mod terminfo;

use std::io::{self, IsTerminal};

use tokio::signal::unix::{SignalKind, signal};
use trapline_builtins::blocking;
use trapline_term::view::{List, Map};
use trapline_term::{Atom, Binary, Ref, Term, TermRef, atom, atoms};

use super::code::each;
use super::support::posix::posix;
use crate::services::{Break, terminal};
use crate::vm::{Context, FromTerm, Reply, Status, spawn_task};

/// What OTP 27 reads at a time.
const READ_SIZE: usize = 1024;
const LARGEST_READ: usize = 1 << 16;

bifs! { "prim_tty":
    "isatty" / 1 => pure isatty,
    "isprint" / 1 => pure is_printable,
    "load" / 0 => pure nothing,
    "on_load" / 0 => pure nothing,
    "read_nif" / 2 => traps read(.., READ_SIZE),
    "read_nif" / 3 => traps read,
    "setlocale" / 1 => pure has_unicode_locale,
    "tty_create" / 0 => pure create(.., Stream::Output),
    "tty_create" / 1 => pure create,
    "tty_encoding" / 1 => pure encoding,
    "tty_init" / 2 => plain set_mode,
    "tty_init" / 3 => pure leave_mode,
    "tty_read_signal" / 2 => pure resized,
    "tty_select" / 2 => plain select,
    "tty_select" / 3 => plain select_with_signals,
    "tty_set" / 1 => plain make_raw,
    "tty_window_size" / 1 => pure window_size,
    "wcwidth" / 1 => pure width,
    "write_nif" / 2 => sliced write,
}

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Output,
    Error,
}

impl FromTerm<'_> for Stream {
    fn from_term(term: TermRef<'_>) -> Option<Self> {
        match term.as_atom()?.as_str() {
            "stdout" => Some(Self::Output),
            "stderr" => Some(Self::Error),
            _ => None,
        }
    }
}

fn nothing() {}

fn isatty(stream: Atom) -> Option<bool> {
    match stream.as_str() {
        "stdin" => Some(io::stdin().is_terminal()),
        "stdout" => Some(io::stdout().is_terminal()),
        "stderr" => Some(io::stderr().is_terminal()),
        _ => None,
    }
}

fn is_printable(character: u32) -> bool {
    char::from_u32(character).is_some_and(|it| !it.is_control())
}

fn width(character: u32) -> Term {
    let columns = char::from_u32(character).and_then(unicode_width::UnicodeWidthChar::width);
    columns.map_or_else(|| error(atom!("not_printable")), |columns| (columns as u32).into())
}

fn error(reason: Atom) -> Term {
    Term::tuple([atoms::ERROR.into(), reason.into()])
}

fn create(stream: Stream) -> (Atom, Atom) {
    (atoms::OK, if stream == Stream::Output { atom!("stdout") } else { atom!("stderr") })
}

fn has_unicode_locale(_: Stream) -> bool {
    let mut locales = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().flat_map(std::env::var);
    let locale = locales.find(|it| !it.is_empty()).unwrap_or_default();
    locale.to_lowercase().replace('-', "").contains("utf8")
}

fn encoding(_: Stream) -> Atom {
    atom!("utf8")
}

fn set_mode<'h>(cx: &mut Context<'h>, stream: Stream, options: Map<'h>) -> Status {
    if options.get(atom!("input")).is_some_and(|mode| mode == atom!("raw")) {
        return make_raw(cx, stream);
    }
    if stream == Stream::Output {
        terminal::restore();
    }
    Status(Ok(()))
}

/// OTP 27 calls `tty_set` once it knows that it can use the terminal.
fn leave_mode(_: Stream, _: Stream, _options: TermRef<'_>) {}

/// Input that is no terminal is raw as it is.
fn make_raw(cx: &mut Context<'_>, _: Stream) -> Status {
    let passes_ctrl_c = cx.emulator().is_some_and(|it| it.on_break == Break::Shell);
    let made = io::stdin().is_terminal().then(|| terminal::make_raw(passes_ctrl_c));
    Status(made.transpose().map(drop).or(Err(atom!("enotsup"))))
}

fn window_size(stream: Stream) -> Reply<(u16, u16)> {
    let size = match stream {
        Stream::Output => rustix::termios::tcgetwinsize(io::stdout()),
        Stream::Error => rustix::termios::tcgetwinsize(io::stderr()),
    };
    let size = size.ok().map(|it| (it.ws_col, it.ws_row)).filter(|&(columns, _)| columns > 0);
    Reply(size.ok_or(atom!("enotsup")))
}

fn ready(tag: Ref) -> Term {
    let [select, tty, what] = [atom!("select"), atom!("stdout"), atom!("ready_input")];
    Term::tuple([select.into(), tty.into(), tag.into(), what.into()])
}

/// Tells the caller once, when there is input.
fn select(cx: &mut Context<'_>, _: Stream, tag: Ref) {
    let caller = cx.process.node().addr(cx.process.pid());
    spawn_task(cx.process.node(), async move {
        blocking(terminal::await_input).await;
        caller.send(ready(tag)).await;
    });
}

fn select_with_signals(cx: &mut Context<'_>, stream: Stream, on_resize: Ref, on_input: Ref) {
    let caller = cx.process.node().addr(cx.process.pid());
    spawn_task(cx.process.node(), async move {
        let Ok(mut resizes) = signal(SignalKind::window_change()) else { return };
        while resizes.recv().await.is_some() {
            caller.send(ready(on_resize)).await;
        }
    });
    select(cx, stream, on_input);
}

fn resized(_: Stream, _: Ref) -> (Atom, Atom) {
    (atoms::OK, atom!("winch"))
}

async fn read(cx: &mut Context<'_>, stream: Stream, tag: Ref, most: usize) -> Reply<Binary> {
    let bytes = blocking(move || terminal::read(most.clamp(1, LARGEST_READ))).await;
    Reply(bytes.inspect(|_| select(cx, stream, tag)).map(Binary::from).ok_or(atom!("closed")))
}

async fn write(stream: Stream, parts: List<'_>) -> Option<Status> {
    let parts = each::<Binary>(parts)?;
    let written = blocking(move || {
        let bytes = Vec::from_iter(parts.iter().map(|part| &part[..])).concat();
        match stream {
            Stream::Output => terminal::write(io::stdout(), &bytes),
            Stream::Error => terminal::write(io::stderr(), &bytes),
        }
    });
    Some(Status(written.await.map_err(|error| posix(&error))))
}
