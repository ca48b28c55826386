//! A server's stream and its options.

use std::io::{self, IsTerminal, Write};

use parking_lot::Mutex;
use trapline_builtins::unicode::Encoding;
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use super::request::encoding;
use crate::services::applier::Applier;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stream {
    /// stdout and stdin.
    Standard,
    Error,
}

pub(super) struct Device {
    pub(super) applier: Applier,
    pub(super) stream: Stream,
    options: Mutex<Options>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Options {
    /// Whether input comes as binaries.
    pub(super) binary: bool,
    pub(super) encoding: Encoding,
    /// Whether a newline is written with a carriage return before it.
    onlcr: bool,
    /// The kind of request that is logged, or `all`.
    log: Option<Atom>,
}

impl Stream {
    /// The registered name of the stream's server.
    pub(super) fn name(self) -> Atom {
        match self {
            Self::Standard => atom!("user"),
            Self::Error => atom!("standard_error"),
        }
    }
}

impl Device {
    pub(super) fn new(applier: Applier, stream: Stream) -> Self {
        Self { applier, stream, options: Mutex::default() }
    }

    pub(super) fn options(&self) -> Options {
        *self.options.lock()
    }

    /// Blocks until the text is written.
    pub(super) fn write(&self, text: &str) -> io::Result<()> {
        let Options { encoding, onlcr, .. } = self.options();
        let returned = onlcr.then(|| text.replace('\n', "\r\n"));
        let text = returned.as_deref().unwrap_or(text);
        let latin1 = (encoding == Encoding::Latin1).then(|| escaped_latin1(text));
        let bytes = latin1.as_deref().unwrap_or(text.as_bytes());
        match self.stream {
            Stream::Standard => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Stream::Error => io::stderr().write_all(bytes),
        }
    }

    /// Has OTP log a request, if the option `log` asks for its kind. This doesn't wait, since the
    /// log's handler may write to this device.
    pub(super) fn log(&self, request: &Term) {
        let Some(kind) = self.options().log else { return };
        let args = Term::list([request.clone(), kind.into(), self.stream.name().into()]);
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
                "onlcr" if self.stream == Stream::Error => options.onlcr = value.as_bool()?,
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
        let Options { binary, encoding, onlcr, log } = self.options();
        let log = (atom!("log"), log.unwrap_or(atom!("none")));
        let encoding =
            if encoding == Encoding::Latin1 { atom!("latin1") } else { atom!("unicode") };
        let options: &[(Atom, Atom)] = match self.stream {
            Stream::Standard => &[
                (atom!("echo"), atoms::FALSE),
                (atom!("binary"), binary.into()),
                (atom!("encoding"), encoding),
                log,
                (atom!("terminal"), io::stdout().is_terminal().into()),
                (atom!("stdout"), io::stdout().is_terminal().into()),
                (atom!("stderr"), io::stderr().is_terminal().into()),
                (atom!("stdin"), io::stdin().is_terminal().into()),
            ],
            Stream::Error => &[
                (atom!("encoding"), encoding),
                (atom!("onlcr"), onlcr.into()),
                log,
                (atom!("terminal"), io::stderr().is_terminal().into()),
            ],
        };
        Term::list(options.iter().map(|&(name, value)| Term::tuple([name.into(), value.into()])))
    }

    /// The columns and the rows, if the stream is a terminal.
    pub(super) fn geometry(&self) -> Option<(u16, u16)> {
        let size = match self.stream {
            Stream::Standard => rustix::termios::tcgetwinsize(io::stdout()),
            Stream::Error => rustix::termios::tcgetwinsize(io::stderr()),
        };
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
