//! Compiling a pattern.

use std::fmt;
use std::sync::Arc;

use crate::blocking;
use pcre2_sys::*;
use trapline_runtime::internal::builtins::reductions;
use trapline_term::Binary;

use super::pcre::{Pattern, Syntax};
use super::{CompileError, Search};
use crate::iodata::sink::write_bytes;

/// A longer pattern is compiled and matched only in the blocking pool.
const MAX_SMALL_PATTERN: usize = 512;

/// A compiled pattern. It is cheap to clone, and processes can share it.
#[derive(Clone)]
pub struct Regex(Arc<Compiled>);

struct Compiled {
    pattern: Binary,
    code: Pattern,
    /// Sorted by name.
    names: Vec<(Box<[u8]>, usize)>,
}

/// An option of Erlang's `re:compile/2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Flag {
    /// The pattern and the subject are UTF-8, not bytes. Offsets still count bytes.
    Unicode,
    /// `\w`, `\d` and their like go by Unicode's properties, not by ASCII.
    Ucp,
    /// The pattern can't turn Unicode on with `(*UTF)`.
    NeverUtf,
    /// A match starts where the search does.
    Anchored,
    /// A match starts in the first line that is searched.
    FirstLine,
    /// As `(?i)`: letters match in either case.
    Caseless,
    /// As `(?s)`: `.` matches a newline too.
    DotAll,
    /// As `(?x)`: white space and `#` comments in the pattern are ignored.
    Extended,
    /// As `(?m)`: `^` and `$` match at every line.
    Multiline,
    /// As `(?n)`: only named groups capture.
    NoAutoCapture,
    /// As `(?J)`: groups may share a name.
    DupNames,
    /// As `(?U)`: repeats are lazy, and `?` makes them greedy.
    Ungreedy,
    /// `$` doesn't match before a final newline.
    DollarEndOnly,
    /// Every position is tried, even one at which no match can start.
    NoStartOptimize,
    /// What ends a line. The default is [`Newline::Lf`].
    Newline(Newline),
    /// `\R` matches only CR, LF and CRLF.
    BsrAnyCrlf,
    /// `\R` matches any of Unicode's line endings, as it does by default.
    BsrUnicode,
}

/// What ends a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Newline {
    /// A carriage return.
    Cr,
    /// A line feed.
    Lf,
    /// A carriage return and then a line feed.
    Crlf,
    /// Any of those three.
    AnyCrlf,
    /// Any of Unicode's line endings.
    Any,
    /// A zero byte.
    Nul,
}

impl Regex {
    /// Compiles a pattern that matches bytes.
    pub async fn new(pattern: impl AsRef<[u8]>) -> Result<Self, CompileError> {
        Self::with_flags(pattern, &[]).await
    }

    /// Compiles a pattern with options. Of two that contradict each other, the later one holds.
    pub async fn with_flags(
        pattern: impl AsRef<[u8]>,
        flags: &[Flag],
    ) -> Result<Self, CompileError> {
        let syntax = flags.iter().copied().fold(Syntax::default(), with_flag);
        let pattern = write_bytes(&"re", pattern.as_ref(), Vec::new()).await;
        let len = pattern.len();
        let compile = move || {
            let code = Pattern::compile(&pattern, syntax)?;
            Ok(Self(Arc::new(Compiled { pattern: pattern.into(), names: code.names(), code })))
        };
        let regex = if len <= MAX_SMALL_PATTERN { compile() } else { blocking(compile).await };
        reductions::spend(len);
        regex
    }

    /// Prepares a search of `subject`: a [`Binary`], `Bytes`, `Vec<u8>`, `String` or literal. It is
    /// taken by value because a long search moves to another thread.
    pub fn search(&self, subject: impl Into<Binary>) -> Search {
        Search::new(self.clone(), subject.into())
    }

    pub(super) fn code(&self) -> &Pattern {
        &self.0.code
    }

    pub(super) fn is_small(&self) -> bool {
        self.0.pattern.len() <= MAX_SMALL_PATTERN && self.0.code.counts_steps()
    }

    pub(crate) fn group_count(&self) -> u32 {
        self.0.code.group_count()
    }

    /// Whether `flags` only say what ends a line, and the pattern has it so already.
    pub(crate) fn has_conventions(&self, flags: impl Iterator<Item = Flag>) -> bool {
        let conventions = self.0.code.conventions();
        flags.fold(conventions, with_flag) == conventions
    }

    pub(crate) fn joins_crlf(&self) -> bool {
        self.0.code.joins_crlf()
    }

    /// The groups' names in order, each once.
    pub(crate) fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.0.names.chunk_by(|a, b| a.0 == b.0).map(|same| &*same[0].0)
    }

    /// The numbers of the groups that have this name.
    pub(super) fn groups_named(&self, name: &[u8]) -> impl Iterator<Item = usize> {
        let from = &self.0.names[self.0.names.partition_point(|entry| *entry.0 < *name)..];
        from.iter().take_while(move |entry| *entry.0 == *name).map(|entry| entry.1)
    }
}

impl fmt::Debug for Regex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Regex").field(&String::from_utf8_lossy(&self.0.pattern)).finish()
    }
}

fn with_flag(syntax: Syntax, flag: Flag) -> Syntax {
    let option = match flag {
        Flag::Unicode => PCRE2_UTF,
        Flag::Ucp => PCRE2_UCP,
        Flag::NeverUtf => PCRE2_NEVER_UTF,
        Flag::Anchored => PCRE2_ANCHORED,
        Flag::FirstLine => PCRE2_FIRSTLINE,
        Flag::Caseless => PCRE2_CASELESS,
        Flag::DotAll => PCRE2_DOTALL,
        Flag::Extended => PCRE2_EXTENDED,
        Flag::Multiline => PCRE2_MULTILINE,
        Flag::NoAutoCapture => PCRE2_NO_AUTO_CAPTURE,
        Flag::DupNames => PCRE2_DUPNAMES,
        Flag::Ungreedy => PCRE2_UNGREEDY,
        Flag::DollarEndOnly => PCRE2_DOLLAR_ENDONLY,
        Flag::NoStartOptimize => PCRE2_NO_START_OPTIMIZE,
        Flag::BsrAnyCrlf => return Syntax { backslash_r: PCRE2_BSR_ANYCRLF, ..syntax },
        Flag::BsrUnicode => return Syntax { backslash_r: PCRE2_BSR_UNICODE, ..syntax },
        Flag::Newline(newline) => return Syntax { newline: newline.constant(), ..syntax },
    };
    Syntax { options: syntax.options | option, ..syntax }
}

impl Newline {
    fn constant(self) -> u32 {
        match self {
            Self::Cr => PCRE2_NEWLINE_CR,
            Self::Lf => PCRE2_NEWLINE_LF,
            Self::Crlf => PCRE2_NEWLINE_CRLF,
            Self::AnyCrlf => PCRE2_NEWLINE_ANYCRLF,
            Self::Any => PCRE2_NEWLINE_ANY,
            Self::Nul => PCRE2_NEWLINE_NUL,
        }
    }
}
