//! The module `re`.

mod compiled;
mod options;

use std::ops::Range;

use trapline_runtime::internal::builtins::reductions::Checkpoint;
use trapline_term::heap::{FragmentBuilder, TermBuilder};
use trapline_term::{Atom, Binary, Term, TermRef, atom, atoms};

use self::compiled::Source;
pub use self::compiled::{compile_1, compile_2, import, inspect};
use self::options::{CaptureType, GroupId, Options, ValueSpec};
use super::{BifResult, detach, value};
use crate::error::{Error, Result};
use crate::iodata;
use crate::re::{CompileError, Flag, Match, Matches, SearchError, Wanted};
use crate::unicode::{self, Encoding, End};

/// `version()`
pub fn version<'h>() -> BifResult<'h> {
    value(Binary::from(crate::re::version()))
}

/// `run(Subject, Pattern)`
pub async fn run_2<'h>(subject: TermRef<'h>, pattern: TermRef<'h>) -> BifResult<'h> {
    run_3(subject, pattern, TermRef::nil()).await
}

/// `run(Subject, Pattern, Options)`
pub async fn run_3<'h>(
    subject: TermRef<'h>,
    pattern: TermRef<'h>,
    options: TermRef<'h>,
) -> BifResult<'h> {
    let options = Options::read(options).await?;
    let (source, was_compiled) = match Source::of_compiled(pattern).await? {
        Some(source) => (source, true),
        None => (Source::new(pattern, options.flags.clone()).await?, false),
    };
    let regex = match source.compile().await {
        Ok(regex) => regex,
        Err(error) if options.report_errors => {
            return reported(Term::tuple([atom!("compile").into(), detail(&error)]));
        }
        Err(error) => return Err(Error::badarg(error.to_string())),
    };
    let for_compiling = options.flags.iter().copied().filter(|flag| *flag != Flag::Anchored);
    if was_compiled && !regex.has_conventions(for_compiling) {
        return Err(Error::badarg("the pattern has been compiled already, with other options"));
    }
    let is_unicode = source.is_unicode();
    let (bytes, selection) = (text(subject, is_unicode).await?, options.selection(&regex).await?);
    if options.wanted == Wanted::All && options.offset > bytes.len() {
        return value(atom!("nomatch"));
    }
    let (matches, outcome) = options.apply(regex.search(bytes.clone())).run(options.wanted).await;
    if let Err(error) = outcome {
        // Unless it is asked to report these limits, OTP takes them for the end of the matches.
        let limit = limit_reached(error)?;
        if options.report_errors {
            return reported(limit.into());
        }
    }
    let subject = if subject.as_bytes().is_some() { subject.to_term() } else { bytes.into() };
    ResultBuilder { subject, is_unicode, selection, options }.of(matches).await
}

/// A subject or a pattern as bytes. A binary is taken as it is.
async fn text(data: TermRef<'_>, is_unicode: bool) -> Result<Binary> {
    if !is_unicode || data.as_bytes().is_some() {
        return iodata::to_binary(data).await;
    }
    match unicode::to_binary(data, Encoding::Utf8, Encoding::Utf8).await? {
        (text, End::Complete) => Ok(text),
        _ => Err(Error::badarg("the text has something that is no Unicode character")),
    }
}

fn detail(error: &CompileError) -> Term {
    Term::tuple([Term::charlist(error.message()), error.offset().into()])
}

fn reported<'h>(error: Term) -> BifResult<'h> {
    value(Term::tuple([atoms::ERROR.into(), error]))
}

/// The name of the limit, if it is one that OTP has.
fn limit_reached(error: SearchError) -> Result<Atom> {
    match error {
        SearchError::MatchLimit => Ok(atom!("match_limit")),
        SearchError::DepthLimit => Ok(atom!("match_limit_recursion")),
        SearchError::WorkLimit | SearchError::MemoryLimit => {
            Err(Error::system_limit(error.to_string()))
        }
        _ => Err(Error::badarg(error.to_string())),
    }
}

/// Turns matches into the result. Lists are built from their ends.
struct ResultBuilder<'h> {
    subject: Term,
    is_unicode: bool,
    selection: ValueSpec,
    options: Options<'h>,
}

impl<'h> ResultBuilder<'h> {
    async fn of(&self, matches: Matches) -> BifResult<'h> {
        if matches.len() == 0 {
            return value(atom!("nomatch"));
        }
        if matches!(&self.selection, ValueSpec::Listed(groups) if groups.is_empty()) {
            return value(atom!("match"));
        }
        let mut result = TermBuilder::from(TermRef::from(atom!("match")));
        let global = self.options.wanted == Wanted::All;
        if global {
            result.push(TermRef::nil());
        }
        for found in matches.rev() {
            Checkpoint::new().await;
            self.push_groups(&found, &mut result).await?;
            if global {
                result.prepend();
            }
        }
        result.tuple(2);
        Ok(result)
    }

    async fn push_groups(&self, found: &Match, result: &mut TermBuilder<'h>) -> Result<()> {
        let (numbered, listed) = match &self.selection {
            ValueSpec::From(first) => (*first..found.group_count(), &[][..]),
            ValueSpec::Listed(groups) => (0..0, &groups[..]),
        };
        result.push(TermRef::nil());
        for number in numbered.rev() {
            self.prepend(found.group_range(number), result).await?;
        }
        for group in listed.iter().rev() {
            let range = match group {
                GroupId::Number(number) => found.group_range(*number),
                GroupId::Name(name) => found.named_range(name),
            };
            self.prepend(range, result).await?;
        }
        Ok(())
    }

    async fn prepend(&self, group: Option<Range<usize>>, list: &mut TermBuilder<'h>) -> Result<()> {
        Checkpoint::new().await;
        let (subject, range) = (self.subject.as_ref(), group.clone().unwrap_or_default());
        match self.options.form {
            CaptureType::Index => {
                list.push_new(group.as_ref().map_or(-1, |range| range.start as i64));
                list.push_new(group.as_ref().map_or(0, Range::len));
                list.tuple(2);
            }
            CaptureType::Binary => {
                list.push_new(FragmentBuilder::build(|it| it.part(subject, range)));
            }
            CaptureType::List if self.is_unicode => {
                let text = FragmentBuilder::build(|it| it.part(subject, range));
                list.push_new(match unicode::to_list(text.as_ref(), Encoding::Utf8).await? {
                    (characters, End::Complete) => characters,
                    // `\C` has split a character.
                    partial => detach(super::unicode::to_result(partial)?).await,
                });
            }
            CaptureType::List => {
                let bytes = subject.as_bytes().unwrap_or_default();
                list.push_new(iodata::byte_list(&bytes[range]).await);
            }
        }
        list.prepend();
        Ok(())
    }
}
