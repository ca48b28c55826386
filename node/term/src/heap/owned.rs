//! A term that owns its memory.
//!
//! The root is an immediate, or points into the fragment. A shared fragment is never changed, so
//! the root is valid for as long as the `Term` is borrowed.
#![expect(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{self, Ordering::Acquire};

use super::fragment::Fragment;
use super::word::Word;
use super::{FragmentBuilder, TermRef, local_pid};
use crate::{Atom, Pid};

/// Any Erlang value: the type for mixed mailboxes, exit reasons and talking to Erlang.
///
/// Cloning is cheap. Atoms, `[]`, local pids and integers of up to 60 bits allocate nothing.
/// `==` is Erlang's `=:=`. The text form is Erlang's, on one line and with control characters
/// escaped; a precision, as in `{:.200}`, cuts it short.
///
/// ```
/// # use trapline_term as trapline;
/// use trapline::{Term, atom};
///
/// let term = Term::tuple([atom!("ok").into(), "text".into(), Term::list([1.into(), 2.into()])]);
/// assert_eq!(term.to_string(), r#"{ok,<<"text">>,[1,2]}"#);
/// assert_eq!(format!("{term:.6}"), "{ok,<<...");
/// assert_eq!(term, r#"{ok, <<"text">>, [1, 2]}"#.parse::<Term>()?);
/// # Ok::<(), trapline_term::ParseError>(())
/// ```
#[derive(Clone)]
pub struct Term {
    root: Word,
    fragment: Option<Arc<Fragment>>,
}

impl Term {
    /// # Safety
    /// The root must be valid for as long as the fragment lives.
    pub(super) unsafe fn from_parts(root: Word, fragment: Fragment) -> Term {
        Term { root, fragment: (!root.is_immediate()).then(|| Arc::new(fragment)) }
    }

    /// Gives up the root with its fragment, if that is unshared and has more than `min_words`.
    pub(super) fn into_parts(self, min_words: usize) -> Result<(Word, Fragment), Term> {
        let Term { root, fragment } = self;
        match fragment {
            Some(fragment) if fragment.words() > min_words => Arc::try_unwrap(fragment)
                .map(|fragment| (root, fragment))
                .map_err(|shared| Term { root, fragment: Some(shared) }),
            fragment => Err(Term { root, fragment }),
        }
    }

    /// Gives up the root with its fragment, or those of a copy if the term has a clone.
    #[inline(always)]
    pub(super) fn into_own_parts(mut self) -> (Word, Option<Fragment>) {
        unshare(&mut self);
        let unwrap = |fragment| Arc::into_inner(fragment).expect("it has just been unshared");
        (self.root, self.fragment.map(unwrap))
    }

    /// An atom.
    pub const fn atom(atom: Atom) -> Term {
        Term { root: Word::atom(atom), fragment: None }
    }

    /// The empty list, `[]`.
    pub const fn nil() -> Term {
        Term { root: Word::NIL, fragment: None }
    }

    /// Borrows the term.
    #[inline]
    pub const fn as_ref(&self) -> TermRef<'_> {
        // SAFETY: the borrow keeps the fragment alive, as the module's header argues.
        unsafe { TermRef::from_word(self.root) }
    }

    /// How many bytes the term keeps allocated, its shared binaries included. Takes constant time.
    #[inline]
    pub fn memory(&self) -> usize {
        self.fragment.as_ref().map_or(0, |fragment| fragment.memory())
    }
}

/// An owned copy of a term, unless making it takes more than `fuel`. Large binaries are shared.
#[inline]
pub fn copy_within(term: TermRef<'_>, fuel: &mut usize) -> Option<Term> {
    if term.word().is_immediate() {
        return Some(Term { root: term.word(), fragment: None });
    }
    copy_boxed(term, fuel).map(|(root, fragment)| Term { root, fragment: Some(fragment) })
}

fn copy_boxed(term: TermRef<'_>, fuel: &mut usize) -> Option<(Word, Arc<Fragment>)> {
    Fragment::of(term, fuel).map(|(root, fragment)| (root, Arc::new(fragment)))
}

/// Fragments have no weak references, so a count of one can't rise behind the owner's back.
#[inline]
fn is_unique(fragment: &Arc<Fragment>) -> bool {
    let is_unique = Arc::strong_count(fragment) == 1;
    // The reads of a clone that was just dropped must come before the owner's writes.
    atomic::fence(Acquire);
    is_unique
}

/// The words that a term would add to a heap, without its large binaries. Takes constant time.
pub fn heap_words(term: &Term) -> usize {
    term.fragment.as_ref().map_or(0, |fragment| fragment.words())
}

/// Gives a term memory of its own. Unless it is cloned again, it then stays where it is when a heap
/// [adopts](super::Alloc::adopt) it.
#[inline]
pub fn unshare(term: &mut Term) {
    if term.fragment.as_ref().is_some_and(|fragment| !is_unique(fragment)) {
        *term = term.as_ref().to_term();
    }
}

impl From<i64> for Term {
    #[inline]
    fn from(value: i64) -> Term {
        match Word::small(value) {
            Some(root) => Term { root, fragment: None },
            None => FragmentBuilder::build(|builder| builder.int(value)),
        }
    }
}

impl From<Pid> for Term {
    #[inline]
    fn from(pid: Pid) -> Term {
        match local_pid::pack(pid) {
            Some(root) => Term { root, fragment: None },
            None => FragmentBuilder::build(|builder| builder.pid(pid)),
        }
    }
}
