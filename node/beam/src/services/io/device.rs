//! The server's stream and its options.

use std::io::{self, IsTerminal, Write};

use parking_lot::Mutex;
use trapline_builtins::unicode::Encoding;
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use super::request::encoding;
use crate::services::Applier;

pub(super) struct Device {
    pub(super) applier: Applier,
    options: Mutex<Options>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Options {
    /// Whether input comes as binaries.
    pub(super) binary: bool,
    pub(super) encoding: Encoding,
    /// The kind of request that is logged, or `all`.
    log: Option<Atom>,
}

impl Device {
    pub(super) fn new(applier: Applier) -> Self {
        Self { applier, options: Mutex::default() }
    }

    pub(super) fn options(&self) -> Options {
        *self.options.lock()
    }

    /// Blocks until the text is written.
    pub(super) fn write(&self, text: &str) -> io::Result<()> {
        let encoding = self.options().encoding;
        let latin1 = (encoding == Encoding::Latin1).then(|| escaped_latin1(text));
        let bytes = latin1.as_deref().unwrap_or(text.as_bytes());
        io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
    }

    /// Has OTP log a request, if the option `log` asks for its kind. This doesn't wait, since the
    /// log's handler may write to this device.
    pub(super) fn log(&self, request: &Term) {
        let Some(kind) = self.options().log else { return };
        let args = Term::list([request.clone(), kind.into(), atom!("user").into()]);
        drop(self.applier.call(atom!("group"), atom!("log_io_request"), args));
    }

    /// Sets all of the options, or none if one is unknown.
    pub(super) fn set_options(&self, list: TermRef<'_>) -> Option<()> {
        let mut options = self.options();
        for option in list.as_list()? {
            let (name, value) = match option.as_tuple() {
                Some(&[name, value]) => (name, value),
                _ => (option, atoms::TRUE.into()),
            };
            match name.as_atom()?.as_str() {
                "binary" => options.binary = value.as_bool()?,
                "list" => options.binary = !value.as_bool()?,
                "encoding" => options.encoding = encoding(value)?,
                "latin1" | "unicode" => options.encoding = encoding(option)?,
                "log" => match value.as_atom()?.as_str() {
                    "none" => options.log = None,
                    "output" | "input" | "all" => options.log = value.as_atom(),
                    _ => return None,
                },
                // These are for a line editor, and there is none.
                "echo" | "expand_fun" | "line_history" => {}
                _ => return None,
            }
        }
        *self.options.lock() = options;
        Some(())
    }

    pub(super) fn list_options(&self) -> Term {
        let Options { binary, encoding, log } = self.options();
        let log = (atom!("log"), log.unwrap_or(atom!("none")));
        let encoding =
            if encoding == Encoding::Latin1 { atom!("latin1") } else { atom!("unicode") };
        let options = [
            (atom!("echo"), atoms::FALSE),
            (atom!("binary"), binary.into()),
            (atom!("encoding"), encoding),
            log,
            (atom!("terminal"), io::stdout().is_terminal().into()),
            (atom!("stdout"), io::stdout().is_terminal().into()),
            (atom!("stderr"), io::stderr().is_terminal().into()),
            (atom!("stdin"), io::stdin().is_terminal().into()),
        ];
        Term::list(options.iter().map(|&(name, value)| Term::tuple([name.into(), value.into()])))
    }

    /// The columns and the rows, if the stream is a terminal.
    pub(super) fn geometry(&self) -> Option<(u16, u16)> {
        let size = rustix::termios::tcgetwinsize(io::stdout());
        size.ok().map(|size| (size.ws_col, size.ws_row))
    }
}

/// What Latin-1 lacks is written as `\x{20AC}`.
fn escaped_latin1(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match u8::try_from(character) {
            Ok(byte) => bytes.push(byte),
            Err(_) => bytes.extend(format!("\\x{{{:X}}}", u32::from(character)).bytes()),
        }
    }
    bytes
}
