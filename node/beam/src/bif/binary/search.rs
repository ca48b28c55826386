//! Searching binaries for patterns: `binary:match`, `matches` and `split`.
//!
//! A compiled pattern is `{bm, Binary}`, or `{ac, Binaries}` with those in a tuple and in order.

use std::ops::Range;
use std::task::{Poll, ready};

use memchr::memmem;
use smallvec::SmallVec;
use trapline_builtins::slices::{TrapName, burn, for_each, in_slices};
use trapline_runtime::internal::beam::reductions;
use trapline_term::etf::BYTES_PER_FUEL;
use trapline_term::{Atom, TermRef, View, atom};

use super::{cut, range};
use crate::bif::support::walk;
use crate::vm::{Context, Fault, FromTerm, Result};

/// A search for several patterns passes over so many bytes for a unit of fuel.
const SCANNED_PER_FUEL: usize = 8;

bifs! { "binary":
    "compile_pattern" / 1 => builds compile,
    "match" / 2 => builds first_match(.., TermRef::nil()),
    "match" / 3 => builds first_match,
    "matches" / 2 => builds matches(.., TermRef::nil()),
    "matches" / 3 => builds matches,
    "split" / 2 => builds split(.., TermRef::nil()),
    "split" / 3 => builds split,
}

/// The binaries to search for, in ascending order. There is at least one, and none is empty. No
/// automaton is built: most patterns serve one short search, which would not repay that.
struct Pattern<'h> {
    needles: SmallVec<[&'h [u8]; 4]>,
    /// Which bytes start a needle.
    starts: [u64; 4],
}

impl<'h> Pattern<'h> {
    async fn new(name: TrapName, term: TermRef<'h>) -> Result<'h, Self> {
        let mut pattern = Self { needles: SmallVec::new(), starts: [0; 4] };
        let mut add = |needle: TermRef<'h>| {
            let needle = needle.as_bytes()?;
            let first = usize::from(*needle.first()?);
            pattern.starts[first / 64] |= 1 << (first % 64);
            pattern.needles.push(needle);
            Some(())
        };
        let added = match <(Atom, TermRef<'h>)>::from_term(term) {
            Some((tag, one)) if tag == atom!("bm") => add(one),
            Some((tag, all)) if tag == atom!("ac") => {
                all.as_tuple().and_then(|all| all.iter().copied().try_for_each(add))
            }
            _ if term.as_bytes().is_some() => add(term),
            _ => walk::each(name, term, add).await.ok(),
        };
        reductions::spend(pattern.needles.len() / 4);
        pattern.needles.sort_unstable();
        added.filter(|()| !pattern.needles.is_empty()).map(|()| pattern).ok_or(Fault::Badarg)
    }

    /// The first match that starts within `fuel`'s reach, or else how many bytes start none.
    fn find(&self, bytes: &[u8], fuel: &mut usize) -> std::result::Result<Range<usize>, usize> {
        if let [needle] = self.needles[..] {
            let reach = ((1 + *fuel) * BYTES_PER_FUEL).max(needle.len()).min(bytes.len());
            let window = &bytes[..bytes.len().min(reach + needle.len() - 1)];
            let found = match needle {
                [byte] => memchr::memchr(*byte, window),
                _ => memmem::find(window, needle),
            };
            *fuel = fuel.saturating_sub((found.unwrap_or(reach) + needle.len()) / BYTES_PER_FUEL);
            return found.map(|start| start..start + needle.len()).ok_or(reach);
        }
        let window = &bytes[..bytes.len().min((1 + *fuel) * SCANNED_PER_FUEL)];
        let is_start = |&byte: &u8| self.starts[usize::from(byte / 64)] >> (byte % 64) & 1 == 1;
        let start = window.iter().position(is_start);
        *fuel = fuel.saturating_sub(start.unwrap_or(window.len()) / SCANNED_PER_FUEL);
        let start = start.ok_or(window.len())?;
        self.longest_at(&bytes[start..], fuel).map(|len| start..start + len).ok_or(start + 1)
    }

    /// The length of the longest needle that `bytes` start with.
    fn longest_at(&self, bytes: &[u8], fuel: &mut usize) -> Option<usize> {
        let (mut left, mut longest) = (&self.needles[..], None);
        // The needles that are left all agree with the bytes before `at`.
        for (at, byte) in bytes.iter().enumerate() {
            left = &left[left.partition_point(|needle| needle.get(at) < Some(byte))..];
            left = &left[..left.partition_point(|needle| needle.get(at) == Some(byte))];
            let Some(shortest) = left.first() else { break };
            longest = Some(at + 1).filter(|&len| len == shortest.len()).or(longest);
            *fuel = fuel.saturating_sub(1);
        }
        longest
    }
}

async fn compile<'h>(cx: &mut Context<'h>, term: TermRef<'h>) -> Result<'h, (Atom, TermRef<'h>)> {
    if term.as_tuple().is_some() {
        return Err(Fault::Badarg);
    }
    Pattern::new(&"compile_pattern", term).await?;
    let mut needles = term.as_list().map_or_else(|| vec![term], Vec::from_iter);
    needles.sort_unstable();
    Ok(match needles[..] {
        [one] => (atom!("bm"), one),
        _ => (atom!("ac"), cx.heap.tuple(&needles)),
    })
}

#[derive(Default)]
struct Options {
    scope: Option<Range<usize>>,
    is_global: bool,
    trims_end: bool,
    trims_all: bool,
}

impl Options {
    /// As in OTP, the tail of an improper list is ignored.
    fn read(options: TermRef<'_>, subject: &[u8], is_split: bool) -> Result<'static, Self> {
        let View::List(options) = options.view() else { return Err(Fault::Badarg) };
        let mut all = Self::default();
        for option in options {
            match (option.as_atom().map(|flag| flag.as_str()), FromTerm::from_term(option)) {
                (Some("global"), _) if is_split => all.is_global = true,
                (Some("trim"), _) if is_split => all.trims_end = true,
                (Some("trim_all"), _) if is_split => all.trims_all = true,
                (_, Some::<(Atom, _)>((tag, part))) if tag == atom!("scope") => {
                    all.scope = Some(range(subject, part).ok_or(Fault::Badarg)?);
                }
                _ => return Err(Fault::Badarg),
            }
        }
        Ok(all)
    }
}

type Matches = SmallVec<[Range<usize>; 8]>;

/// The matches from left to right, each as long as it can be, and none overlapping another.
async fn search<'h>(
    name: TrapName,
    subject: &[u8],
    pattern: TermRef<'h>,
    options: &Options,
) -> Result<'h, Matches> {
    let (pattern, mut matches) = (Pattern::new(name, pattern).await?, Matches::new());
    let mut left = options.scope.clone().unwrap_or(0..subject.len());
    let step = |fuel: &mut usize| {
        while !left.is_empty() && (options.is_global || matches.is_empty()) {
            ready!(burn(fuel));
            left.start += match pattern.find(&subject[left.clone()], fuel) {
                Ok(found) => {
                    matches.push(left.start + found.start..left.start + found.end);
                    found.end
                }
                Err(passed) => passed,
            };
        }
        Poll::Ready(())
    };
    in_slices(name, step).await;
    Ok(matches)
}

async fn first_match<'h>(
    cx: &mut Context<'h>,
    subject: &'h [u8],
    pattern: TermRef<'h>,
    options: TermRef<'h>,
) -> Result<'h> {
    let options = Options::read(options, subject, false)?;
    let found = search(&"match", subject, pattern, &options).await?.pop();
    Ok(found.map_or(atom!("nomatch").into(), |found| cx.make((found.start, found.len()))))
}

async fn matches<'h>(
    cx: &mut Context<'h>,
    subject: &'h [u8],
    pattern: TermRef<'h>,
    options: TermRef<'h>,
) -> Result<'h> {
    let options = Options { is_global: true, ..Options::read(options, subject, false)? };
    let matches = search(&"matches", subject, pattern, &options).await?;
    let parts = matches.into_iter().map(|found| (found.start, found.len()));
    Ok(walk::list(&"matches", cx, parts, TermRef::nil()).await)
}

async fn split<'h>(
    cx: &mut Context<'h>,
    binary: TermRef<'h>,
    pattern: TermRef<'h>,
    options: TermRef<'h>,
) -> Result<'h> {
    let subject = binary.as_bytes().ok_or(Fault::Badarg)?;
    let options = Options::read(options, subject, true)?;
    let matches = search(&"split", subject, pattern, &options).await?;
    let (mut parts, mut end) = (TermRef::nil(), subject.len());
    for_each(&"split", matches.into_iter().rev().chain(std::iter::once(0..0)), |separator| {
        let part = separator.end..std::mem::replace(&mut end, separator.start);
        if !(part.is_empty() && (options.trims_all || options.trims_end && parts.is_nil())) {
            let part = cut(cx, binary, part);
            parts = cx.heap.cons(part, parts);
        }
    })
    .await;
    Ok(parts)
}
