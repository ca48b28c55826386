//! The options of `re:run/3`.

use trapline_runtime::internal::builtins::reductions::Checkpoint;
use trapline_term::{Binary, TermRef, View};

use crate::bif::{bad_option, each_option, tagged};
use crate::error::{Error, Result};
use crate::iodata;
use crate::lists::ListIter;
use crate::re::{Flag, Newline, Regex, Search, Wanted};

#[derive(Default)]
pub(super) struct Options<'h> {
    /// Each at most once, in the order of its last mention.
    pub(super) flags: Vec<Flag>,
    switches: [Option<Switch>; 4],
    pub(super) offset: usize,
    match_limit: Option<u32>,
    depth_limit: Option<u32>,
    pub(super) wanted: Wanted,
    pub(super) report_errors: bool,
    capture: Option<TermRef<'h>>,
    pub(super) form: CaptureType,
}

/// An option of the search that has no value.
type Switch = fn(Search) -> Search;

/// Which groups the result holds.
pub(super) enum ValueSpec {
    /// Those from this number up to the last that took part.
    From(usize),
    Listed(Vec<GroupId>),
}

pub(super) enum GroupId {
    Number(usize),
    Name(Binary),
}

/// How the result shows a group.
#[derive(Clone, Copy, Default)]
pub(super) enum CaptureType {
    #[default]
    Index,
    List,
    Binary,
}

impl<'h> Options<'h> {
    pub(super) async fn read(list: TermRef<'h>) -> Result<Self> {
        let mut options = Self::default();
        let set = |option| options.set(option).ok_or_else(|| bad_option(option));
        each_option(&"re", list, set).await?;
        Ok(options)
    }

    fn set(&mut self, option: TermRef<'h>) -> Option<()> {
        match tagged(option)? {
            ("notbol", []) => self.switches[0] = Some(Search::not_line_start),
            ("noteol", []) => self.switches[1] = Some(Search::not_line_end),
            ("notempty", []) => self.switches[2] = Some(Search::not_empty),
            ("notempty_atstart", []) => self.switches[3] = Some(Search::not_empty_at_start),
            ("global", []) => self.wanted = Wanted::All,
            ("report_errors", []) => self.report_errors = true,
            ("offset", &[offset]) => self.offset = number(offset)? as usize,
            ("match_limit", &[limit]) => self.match_limit = Some(number(limit)?),
            ("match_limit_recursion", &[limit]) => self.depth_limit = Some(number(limit)?),
            ("capture", &[groups]) => {
                (self.capture, self.form) = (Some(groups), CaptureType::Index);
            }
            ("capture", &[groups, name]) => (self.capture, self.form) = (Some(groups), form(name)?),
            _ => add_flag(&mut self.flags, option)?,
        }
        Some(())
    }

    pub(super) fn apply(&self, search: Search) -> Search {
        let search = self.switches.iter().flatten().fold(search, |search, switch| switch(search));
        let search = if self.flags.contains(&Flag::Anchored) { search.anchored() } else { search };
        let search = self.match_limit.into_iter().fold(search, Search::match_limit);
        self.depth_limit.into_iter().fold(search, Search::depth_limit).offset(self.offset)
    }

    pub(super) async fn selection(&self, regex: &Regex) -> Result<ValueSpec> {
        let Some(capture) = self.capture else { return Ok(ValueSpec::From(0)) };
        Ok(match capture.as_atom().map(|atom| atom.as_str()) {
            Some("all") => ValueSpec::From(0),
            Some("all_but_first") => ValueSpec::From(1),
            Some("all_names") => ValueSpec::Listed(
                regex.names().map(Binary::copy_from_slice).map(GroupId::Name).collect(),
            ),
            Some("first") => ValueSpec::Listed(vec![GroupId::Number(0)]),
            Some("none") => ValueSpec::Listed(Vec::new()),
            Some(_) => return Err(bad_option(capture)),
            None => ValueSpec::Listed(groups(capture).await?),
        })
    }
}

async fn groups(list: TermRef<'_>) -> Result<Vec<GroupId>> {
    let (mut items, mut groups) = (Vec::new(), Vec::new());
    ListIter(list).for_each(&"re", |item| items.push(item)).await?;
    for item in items {
        Checkpoint::new().await;
        groups.push(match (item.view(), number(item)) {
            (_, Some(number)) => GroupId::Number(number as usize),
            (View::Atom(name), _) => GroupId::Name(name.as_str().into()),
            _ if item.is_nil() => return Err(Error::badarg("`[]` names no group")),
            _ => GroupId::Name(iodata::to_binary(item).await?),
        });
    }
    Ok(groups)
}

/// OTP takes the numbers that a C `int` holds, if they aren't negative.
fn number(term: TermRef<'_>) -> Option<u32> {
    i32::try_from(term.as_int()?).ok()?.try_into().ok()
}

fn form(name: TermRef<'_>) -> Option<CaptureType> {
    Some(match name.as_atom()?.as_str() {
        "index" => CaptureType::Index,
        "list" => CaptureType::List,
        "binary" => CaptureType::Binary,
        _ => return None,
    })
}

pub(super) fn add_flag(flags: &mut Vec<Flag>, option: TermRef<'_>) -> Option<()> {
    let flag = tagged(option).and_then(|(name, values)| flag(name, values))?;
    flags.retain(|other| *other != flag);
    flags.push(flag);
    Some(())
}

fn flag(name: &str, values: &[TermRef<'_>]) -> Option<Flag> {
    Some(match (name, values) {
        ("unicode", []) => Flag::Unicode,
        ("ucp", []) => Flag::Ucp,
        ("never_utf", []) => Flag::NeverUtf,
        ("anchored", []) => Flag::Anchored,
        ("firstline", []) => Flag::FirstLine,
        ("caseless", []) => Flag::Caseless,
        ("dotall", []) => Flag::DotAll,
        ("extended", []) => Flag::Extended,
        ("multiline", []) => Flag::Multiline,
        ("no_auto_capture", []) => Flag::NoAutoCapture,
        ("dupnames", []) => Flag::DupNames,
        ("ungreedy", []) => Flag::Ungreedy,
        ("dollar_endonly", []) => Flag::DollarEndOnly,
        ("no_start_optimize", []) => Flag::NoStartOptimize,
        ("bsr_anycrlf", []) => Flag::BsrAnyCrlf,
        ("bsr_unicode", []) => Flag::BsrUnicode,
        ("newline", [newline]) => Flag::Newline(match newline.as_atom()?.as_str() {
            "cr" => Newline::Cr,
            "lf" => Newline::Lf,
            "crlf" => Newline::Crlf,
            "anycrlf" => Newline::AnyCrlf,
            "any" => Newline::Any,
            "nul" => Newline::Nul,
            _ => return None,
        }),
        _ => return None,
    })
}
