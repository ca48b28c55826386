//! The emulator's own flags. They are written with `+`, and come to it with `-`, before a `--`.

use std::ffi::OsString;

use trapline_beam::Break;

use crate::NodeBuilder;
use crate::cli::Failure;

/// Tools take the last word of this line.
const PRINT_VERSION: &str = r#"io:format(standard_error, "Erlang (Trapline) emulator version ~s~n",
    [erlang:system_info(version)]), halt()."#;

pub(super) struct Flags {
    pub(super) builder: NodeBuilder,
    /// The rest of the command line, which is for `init`.
    pub(super) arguments: Vec<OsString>,
    pub(super) on_break: Break,
    pub(super) prints_unicode: bool,
}

impl Flags {
    pub(super) fn parse(mut own: Vec<OsString>, mut builder: NodeBuilder) -> Result<Self, Failure> {
        let arguments = own.split_off(own.iter().position(|it| it == "--").unwrap_or(own.len()));
        if let Some([_, root]) = arguments.array_windows().find(|[flag, _]| flag == "-root") {
            builder = builder.otp_root(root);
        }
        let mut flags = Self { builder, arguments, on_break: Break::Menu, prints_unicode: false };
        let mut words = own.iter().map(|word| word.to_string_lossy()).peekable();
        while let Some(word) = words.next() {
            let word = word.trim_start_matches('-');
            let value = words
                .next_if(|next| !next.starts_with('-') || next[1..].starts_with(char::is_numeric));
            // A number may follow its flag without a space.
            let (name, joined) = word.split_at(word.find(char::is_numeric).unwrap_or(word.len()));
            let value = value.as_deref().unwrap_or(joined);
            flags = flags.with(name, value).ok_or_else(|| {
                Failure::new(format!(
                    "Trapline doesn't support the flag +{name} {value}; leave it out"
                ))
            })?;
        }
        Ok(flags)
    }

    /// `None` for a flag that would change a result, and can't here. `erlexec` has refused those that
    /// don't exist, so the others tune what only OTP's emulator has.
    fn with(mut self, name: &str, value: &str) -> Option<Self> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        // Of `Total:Online`, only the schedulers that are online run.
        let online = || value.rsplit(':').next()?.parse::<isize>().ok();
        match (name, value) {
            ("B" | "Bd", _) => self.on_break = Break::Disabled,
            ("V", _) => self.arguments.extend(["-noinput", "-eval", PRINT_VERSION].map(Into::into)),
            ("Bi", _) => self.on_break = Break::Ignored,
            ("Bc", _) => self.on_break = Break::Shell,
            ("pc", range @ ("latin1" | "unicode")) => self.prints_unicode = range == "unicode",
            ("P", _) => self.builder = self.builder.max_processes(value.parse().ok()?),
            ("t", _) => self.builder = self.builder.max_atoms(value.parse().ok()?),
            ("S", _) => {
                let count = online()?;
                let count = if count > 0 {
                    count.cast_unsigned()
                } else {
                    cores().saturating_add_signed(count)
                };
                self.builder = self.builder.schedulers(count.max(1));
            }
            ("SP", _) => {
                let count = cores() * usize::try_from(online()?).ok()? / 100;
                self.builder = self.builder.schedulers(count.max(1));
            }
            ("C", "multi_time_warp") | ("c", "true" | "") | ("W", "w") | ("hmax", "0") => {}
            ("C" | "c" | "W" | "We" | "Wi" | "hmax" | "pc" | "D" | "T", _) => return None,
            _ if name.starts_with("fnl") => return None,
            _ => {}
        }
        Some(self)
    }
}
