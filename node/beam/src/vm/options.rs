//! Lists of options.

use trapline_runtime::Priority;
use trapline_runtime::internal::beam::reductions;
use trapline_term::heap::Raw;
use trapline_term::{Term, TermRef, atom};

use super::convert::FromTerm;
use super::flags::Flags;

/// An atom, or a pair that starts with one.
pub(super) type Named<'h> = (&'static str, Option<TermRef<'h>>);

/// A list whose only option is `priority`.
#[derive(Clone, Copy)]
pub(crate) struct HasPriority(pub(crate) bool);

/// The options of `spawn_opt` and `spawn_request`.
#[derive(Default)]
pub(crate) struct SpawnOptions {
    pub(crate) link: bool,
    pub(crate) link_has_priority: bool,
    pub(crate) monitor: Option<MonitorOptions>,
    pub(crate) priority: Priority,
    pub(crate) flags: Flags,
    pub(crate) reply_tag: Option<Term>,
    /// Whether a request is answered if it succeeds, and if it fails.
    pub(crate) reply_ok: bool,
    pub(crate) reply_error: bool,
}

pub(crate) enum BadOptions {
    NotAList,
    /// An option is bad. This holds the good ones, which say how the failure is reported.
    Badopt(Box<SpawnOptions>),
}

#[inline(always)]
fn named(option: TermRef<'_>) -> Option<Named<'_>> {
    match option.as_tuple() {
        Some(&[name, value]) => Some((name.as_atom()?.as_str(), Some(value))),
        _ => Some((option.as_atom()?.as_str(), None)),
    }
}

/// Shows each option of a proper list to `take`, which returns `None` for a bad one.
#[inline]
pub(crate) fn each<'h>(
    list: TermRef<'h>,
    mut take: impl FnMut(Named<'h>) -> Option<()>,
) -> Option<()> {
    let (mut rest, mut count) = (list, 0);
    while let Some(&[option, tail]) = rest.as_cell() {
        take(named(option)?)?;
        (rest, count) = (tail, count + 1);
    }
    reductions::spend(count / 16);
    rest.is_nil().then_some(())
}

impl<'h> FromTerm<'h> for HasPriority {
    fn from_term(list: TermRef<'h>) -> Option<Self> {
        each(list, |option| matches!(option, ("priority", None)).then_some(()))?;
        Some(Self(!list.is_nil()))
    }
}

impl<'h> FromTerm<'h> for MonitorOptions {
    #[inline(always)]
    fn from_term(list: TermRef<'h>) -> Option<Self> {
        let mut options = Self::default();
        each(list, |option| {
            match option {
                ("alias", Some(end)) => options.alias = Some(Unalias::from_term(end)?),
                ("tag", Some(tag)) => options.tag = Term::from_term(tag),
                ("priority", None) => options.has_priority = true,
                _ => return None,
            }
            Some(())
        })?;
        Some(options)
    }
}

impl<'h> FromTerm<'h> for Unalias {
    #[inline]
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        match term.as_atom()? {
            end if end == atom!("demonitor") => Some(Self::Demonitor),
            end if end == atom!("reply_demonitor") => Some(Self::ReplyDemonitor),
            end => (end == atom!("explicit_unalias")).then_some(Self::Explicit),
        }
    }
}

impl SpawnOptions {
    /// Reads the options, starting from the process flags `flags`. Those about a reply are valid
    /// only if this `is_request`.
    pub(crate) fn parse(
        list: TermRef<'_>,
        is_request: bool,
        flags: Flags,
    ) -> Result<Self, BadOptions> {
        let mut options =
            Self { reply_ok: is_request, reply_error: is_request, flags, ..Self::default() };
        let mut all_are_good = true;
        for option in list.as_list().ok_or(BadOptions::NotAList)? {
            reductions::spend(1);
            all_are_good &= named(option).and_then(|it| options.take(it, is_request)).is_some();
        }
        if all_are_good { Ok(options) } else { Err(BadOptions::Badopt(Box::new(options))) }
    }

    fn take(&mut self, option: Named<'_>, is_request: bool) -> Option<()> {
        match option {
            ("link", options) => {
                self.link_has_priority =
                    HasPriority::from_term(options.unwrap_or(TermRef::nil()))?.0;
                self.link = true;
            }
            ("monitor", None) => self.monitor = Some(MonitorOptions::default()),
            ("monitor", Some(options)) => self.monitor = Some(MonitorOptions::from_term(options)?),
            ("priority", Some(level)) => self.priority = Priority::from_term(level)?,
            ("reply_tag", Some(tag)) if is_request => self.reply_tag = Term::from_term(tag),
            ("reply", Some(when)) if is_request => {
                (self.reply_ok, self.reply_error) = match when.as_atom()?.as_str() {
                    "yes" => (true, true),
                    "no" => (false, false),
                    "success_only" => (true, false),
                    "error_only" => (false, true),
                    _ => return None,
                };
            }
            (name, Some(value)) => self.flags.set_at_spawn(name, value)?,
            (_, None) => return None,
        }
        Some(())
    }
}

impl Flags {
    /// What a process starts with, if another node has asked for it with these options.
    pub(crate) fn at_spawn(options: TermRef<'_>, defaults: Self) -> Option<Self> {
        Some(SpawnOptions::parse(options, false, defaults).ok()?.flags)
    }
}

/// The options of Erlang's `monitor/3`.
#[derive(Debug, Clone, Default)]
pub(crate) struct MonitorOptions {
    /// What the message starts with in place of `'DOWN'`.
    pub(crate) tag: Option<Term>,
    /// Makes the monitor's reference an alias too.
    pub(crate) alias: Option<Unalias>,
    /// Whether the message has priority.
    pub(crate) has_priority: bool,
}

/// What ends a monitor's alias, besides `unalias`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unalias {
    /// Nothing.
    Explicit,
    /// The end of the monitor.
    Demonitor,
    /// That, or the first message, which ends the monitor too.
    ReplyDemonitor,
}
