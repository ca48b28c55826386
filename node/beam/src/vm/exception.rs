//! Exceptions, before they have a stack trace.

use trapline_term::{Atom, TermRef, atom, atoms};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Class {
    Error,
    Exit,
    Throw,
}

impl Class {
    pub(crate) fn named(term: TermRef<'_>) -> Option<Self> {
        [Self::Error, Self::Exit, Self::Throw].into_iter().find(|class| term == class.name())
    }

    pub(crate) fn name(self) -> Atom {
        match self {
            Self::Error => atoms::ERROR,
            Self::Exit => atom!("exit"),
            Self::Throw => atom!("throw"),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Exception<'h> {
    pub(crate) class: Class,
    pub(crate) reason: TermRef<'h>,
    pub(crate) origin: Origin<'h>,
}

/// What an exception's stack trace is made from.
#[derive(Debug)]
pub(crate) enum Origin<'h> {
    /// The running function and its callers.
    Here {
        /// A list of entries that come before them, such as a BIF's.
        above: TermRef<'h>,
        /// The running function's arguments, to show in place of its arity.
        args: Option<TermRef<'h>>,
        /// A list to add to its location.
        info: TermRef<'h>,
    },
    /// A list of entries.
    Given(TermRef<'h>),
    /// The [raw trace](super::stacktrace) of an exception that was caught.
    Raw(TermRef<'h>),
}

impl<'h> Exception<'h> {
    pub(crate) fn new(class: Class, reason: TermRef<'h>) -> Box<Self> {
        let origin = Origin::Here { above: TermRef::nil(), args: None, info: TermRef::nil() };
        Box::new(Self { class, reason, origin })
    }

    #[cold]
    pub(crate) fn error(reason: TermRef<'h>) -> Box<Self> {
        Self::new(Class::Error, reason)
    }

    /// The exception that was caught with the raw trace `raw`, to be raised again. `None` if
    /// `class` is given and is no class.
    pub(crate) fn again(
        class: Option<TermRef<'h>>,
        reason: TermRef<'h>,
        raw: TermRef<'h>,
    ) -> Option<Box<Self>> {
        let class = Class::named(class.or_else(|| raw.as_tuple()?.first().copied())?)?;
        Some(Box::new(Self { class, reason, origin: Origin::Raw(raw) }))
    }

    pub(crate) fn under(mut self: Box<Self>, entries: TermRef<'h>) -> Box<Self> {
        if let Origin::Here { above, .. } = &mut self.origin {
            *above = entries;
        }
        self
    }

    pub(crate) fn with_args(mut self: Box<Self>, list: TermRef<'h>) -> Box<Self> {
        if let Origin::Here { args, .. } = &mut self.origin {
            *args = Some(list);
        }
        self
    }

    pub(crate) fn with_info(mut self: Box<Self>, list: TermRef<'h>) -> Box<Self> {
        if let Origin::Here { info, .. } = &mut self.origin {
            *info = list;
        }
        self
    }
}
