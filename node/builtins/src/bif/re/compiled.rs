//! Compiled patterns as terms.
//!
//! One is `{re_pattern, Groups, Unicode, Crlf, {Source, Options}}`. It holds no code, so it is good
//! on any node and in any table. The code of recent patterns is kept in a cache.

use std::sync::LazyLock;

use dashmap::DashMap;
use foldhash::fast::RandomState;
use trapline_runtime::internal::builtins::reductions::{self, BYTES_PER_REDUCTION};
use trapline_term::{Binary, Term, TermRef, atom, atoms};

use super::options::add_flag;
use super::{detail, reported, text};
use crate::bif::{BifResult, bad_option, each_option, tagged, value};
use crate::error::{Error, Result};
use crate::guards::cost;
use crate::re::{CompileError, Flag, Regex};

/// The cache is emptied when it has so many patterns.
const MOST_CACHED: usize = 512;
const LONGEST_CACHED: usize = 1 << 16;

static CACHE: LazyLock<DashMap<Source, Regex, RandomState>> = LazyLock::new(DashMap::default);

/// All that a pattern's code depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Source {
    text: Binary,
    flags: Vec<Flag>,
}

impl Source {
    pub(super) async fn new(pattern: TermRef<'_>, flags: Vec<Flag>) -> Result<Self> {
        Ok(Self { text: text(pattern, flags.contains(&Flag::Unicode)).await?, flags })
    }

    /// With the options of `compile/2`.
    async fn read(pattern: TermRef<'_>, options: TermRef<'_>) -> Result<Self> {
        let mut flags = Vec::new();
        let add = |option| match option == atom!("export") {
            true => Ok(()),
            false => add_flag(&mut flags, option).ok_or_else(|| bad_option(option)),
        };
        each_option(&"re", options, add).await?;
        Self::new(pattern, flags).await
    }

    /// `None` if `pattern` has not been compiled.
    pub(super) async fn of_compiled(pattern: TermRef<'_>) -> Result<Option<Self>> {
        let Some(("re_pattern", [_, _, _, origin])) = tagged(pattern) else { return Ok(None) };
        match origin.as_tuple() {
            Some(&[pattern, options]) => Self::read(pattern, options).await.map(Some),
            _ => Err(Error::badarg("the pattern was compiled by another runtime")),
        }
    }

    pub(super) fn is_unicode(&self) -> bool {
        self.flags.contains(&Flag::Unicode)
    }

    pub(super) async fn compile(&self) -> Result<Regex, CompileError> {
        if self.text.len() > LONGEST_CACHED {
            return Regex::with_flags(&self.text, &self.flags).await;
        }
        reductions::spend(self.text.len() / BYTES_PER_REDUCTION);
        if let Some(regex) = CACHE.get(self).map(|entry| entry.clone()) {
            return Ok(regex);
        }
        let regex = Regex::with_flags(&self.text, &self.flags).await?;
        if CACHE.len() >= MOST_CACHED {
            CACHE.clear();
        }
        // The text may be a small part of a large binary, which the cache must not keep alive.
        let key = Self { text: Binary::copy_from_slice(&self.text), flags: self.flags.clone() };
        CACHE.insert(key, regex.clone());
        Ok(regex)
    }

    fn into_term(self, regex: &Regex, options: TermRef<'_>) -> Term {
        Term::tuple([
            atom!("re_pattern").into(),
            regex.group_count().into(),
            u8::from(self.is_unicode()).into(),
            u8::from(regex.joins_crlf()).into(),
            Term::tuple([self.text.into(), cost::copy(options)]),
        ])
    }

    /// For a pattern that has been compiled before, and so has no fault unless it was made up.
    async fn compile_again(&self) -> Result<Regex> {
        self.compile().await.map_err(|error| Error::badarg(error.to_string()))
    }
}

/// `compile(Pattern)`
pub async fn compile_1(pattern: TermRef<'_>) -> BifResult<'_> {
    compile_2(pattern, TermRef::nil()).await
}

/// `compile(Pattern, Options)`
pub async fn compile_2<'h>(pattern: TermRef<'h>, options: TermRef<'h>) -> BifResult<'h> {
    let source = Source::read(pattern, options).await?;
    let regex = match source.compile().await {
        Ok(regex) => regex,
        Err(error) => return reported(detail(&error)),
    };
    let compiled = if options.as_list().into_iter().flatten().any(|item| item == atom!("export")) {
        // A magic text, the CRC-32 of no code, and a version that OTP doesn't know. So OTP compiles the
        // source when it imports this, as it does from a module that Elixir has compiled here.
        let header = Binary::from_static(b"re-PCRE2\0\0\0\0\0\0").into();
        let (tag, code) = (atom!("re_exported_pattern").into(), Binary::default().into());
        Term::tuple([tag, header, source.text.into(), cost::copy(options), code])
    } else {
        source.into_term(&regex, options)
    };
    value(Term::tuple([atoms::OK.into(), compiled]))
}

/// `import(Exported)`, which also takes what OTP has exported.
pub async fn import(exported: TermRef<'_>) -> BifResult<'_> {
    let (pattern, options) = match tagged(exported) {
        Some(("re_exported_pattern", &[header, pattern, options, code]))
            if header.as_bytes().and(code.as_bytes()).is_some() =>
        {
            (pattern, options)
        }
        _ => return Err(Error::badarg("expected an exported pattern")),
    };
    let source = Source::read(pattern, options).await?;
    let regex = source.compile_again().await?;
    value(source.into_term(&regex, options))
}

/// `inspect(Compiled, namelist)`
pub async fn inspect<'h>(compiled: TermRef<'h>, item: TermRef<'h>) -> BifResult<'h> {
    if item != atom!("namelist") {
        return Err(bad_option(item));
    }
    let source = Source::of_compiled(compiled).await?;
    let regex = source.ok_or(Error::badarg("expected a compiled pattern"))?.compile_again().await?;
    let names = regex.names().map(|name| Binary::copy_from_slice(name).into());
    value(Term::tuple([item.to_term(), Term::list(names)]))
}
