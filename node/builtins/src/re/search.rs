//! Running a search without holding up a scheduler.
//!
//! PCRE2 can't be paused. So a small search is tried in place under a small limit, and one that
//! passes that limit, or isn't small, starts again in the blocking pool.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::blocking;
use pcre2_sys::{
    PCRE2_ANCHORED, PCRE2_NOTBOL, PCRE2_NOTEMPTY, PCRE2_NOTEMPTY_ATSTART, PCRE2_NOTEOL,
};
use trapline_runtime::internal::builtins::reductions;
use trapline_term::Binary;

use super::matches::MatchData;
use super::pcre::{MatchLimits, Matcher};
use super::step_counter::StepCounter;
use super::{Match, Matches, Regex, SearchError};

const MAX_SMALL_SUBJECT: usize = 2048;
const STEPS_PER_REDUCTION: u64 = 8;
/// Half of a default budget.
const MAX_STEPS_IN_PLACE: u64 = 1000 * STEPS_PER_REDUCTION;
const BASE_WORK_LIMIT: u64 = 1_000_000_000;
const WORK_LIMIT_PER_BYTE: u64 = 100;
/// The first two are OTP's.
const LIMITS: MatchLimits = MatchLimits { calls: 10_000_000, depth: 10_000_000, memory: 1 << 30 };

/// A search that has not begun. Set its options, then ask for the [`first`](Self::first) match or
/// for [`all`](Self::all).
#[derive(Clone, Debug)]
#[must_use = "a search does nothing until its matches are asked for"]
pub struct Search {
    regex: Regex,
    subject: Binary,
    offset: usize,
    options: u32,
    limits: MatchLimits,
    work_limit: u64,
}

/// The matches that were found, and whether the search got to its end.
type SearchResult = (Matches, Result<(), SearchError>);

/// How many matches are wanted.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Wanted {
    #[default]
    First,
    All,
}

impl Search {
    pub(super) fn new(regex: Regex, subject: Binary) -> Self {
        let work_limit = BASE_WORK_LIMIT + WORK_LIMIT_PER_BYTE * subject.len() as u64;
        Self { regex, subject, offset: 0, options: 0, limits: LIMITS, work_limit }
    }

    /// Starts this many bytes into the subject. Look-behind still sees what comes before.
    pub fn offset(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// Takes only a match that starts where the search does.
    pub fn anchored(self) -> Self {
        self.with(PCRE2_ANCHORED)
    }

    /// Says that the subject doesn't begin a line, so `^` doesn't match at its start.
    pub fn not_line_start(self) -> Self {
        self.with(PCRE2_NOTBOL)
    }

    /// Says that the subject doesn't end a line, so `$` doesn't match at its end.
    pub fn not_line_end(self) -> Self {
        self.with(PCRE2_NOTEOL)
    }

    /// Takes no empty match.
    pub fn not_empty(self) -> Self {
        self.with(PCRE2_NOTEMPTY)
    }

    /// Takes no empty match where the search starts.
    pub fn not_empty_at_start(self) -> Self {
        self.with(PCRE2_NOTEMPTY_ATSTART)
    }

    /// Bounds the backtracking from any one position. The default is 10,000,000, as in OTP.
    pub fn match_limit(self, calls: u32) -> Self {
        Self { limits: MatchLimits { calls, ..self.limits }, ..self }
    }

    /// Bounds how many places to backtrack to are kept at once: Erlang's `match_limit_recursion`.
    /// The default is 10,000,000, as in OTP.
    pub fn depth_limit(self, depth: u32) -> Self {
        Self { limits: MatchLimits { depth, ..self.limits }, ..self }
    }

    /// Bounds the whole search. A step tries one item of the pattern, or passes 8 bytes of the
    /// subject. The default is a billion, and 100 more for each byte of the subject.
    pub fn work_limit(self, steps: u64) -> Self {
        Self { work_limit: steps, ..self }
    }

    /// The first match: Erlang's `re:run/3`.
    pub async fn first(self) -> Result<Option<Match>, SearchError> {
        let (mut matches, outcome) = self.run(Wanted::First).await;
        outcome.map(|()| matches.next())
    }

    /// Every match, each starting where the last one ended: Erlang's `re:run/3` with `global`.
    pub async fn all(self) -> Result<Matches, SearchError> {
        let (matches, outcome) = self.run(Wanted::All).await;
        outcome.map(|()| matches)
    }

    fn with(self, option: u32) -> Self {
        Self { options: self.options | option, ..self }
    }

    pub(crate) async fn run(self, wanted: Wanted) -> SearchResult {
        reductions::Checkpoint::new().await;
        if self.regex.is_small() && self.subject.len() <= MAX_SMALL_SUBJECT {
            let limit = self.work_limit.min(MAX_STEPS_IN_PLACE);
            let attempt = charge(self.attempt(wanted, limit, &AtomicBool::new(false)));
            if attempt.1 != Err(SearchError::WorkLimit) || limit == self.work_limit {
                return attempt;
            }
        }
        let guard = CancelOnDrop::default();
        let cancelled = guard.0.clone();
        charge(blocking(move || self.attempt(wanted, self.work_limit, &cancelled)).await)
    }

    /// Searches on this thread, and counts the steps.
    fn attempt(&self, wanted: Wanted, limit: u64, cancelled: &AtomicBool) -> (SearchResult, u64) {
        let mut found = MatchData::new(self.regex.clone(), self.subject.clone());
        let mut counter = StepCounter::new(self.offset, limit, cancelled);
        let outcome = self.scan(wanted, &mut found, &mut counter);
        ((found.into(), outcome), counter.steps())
    }

    fn scan(
        &self,
        wanted: Wanted,
        found: &mut MatchData,
        counter: &mut StepCounter<'_>,
    ) -> Result<(), SearchError> {
        let mut matcher = Matcher::new(self.regex.code(), &self.subject, self.limits)?;
        if !matcher.is_boundary(self.offset) {
            return Err(SearchError::BadOffset);
        }
        let (mut offset, mut is_revisit) = (self.offset, false);
        loop {
            let Some(groups) = matcher.find(offset, self.options, counter)? else { return Ok(()) };
            let [start, end] = groups[0];
            if !(is_revisit && found.ends_with(groups)) {
                found.push(groups);
            }
            if wanted == Wanted::First {
                return Ok(());
            }
            if found.memory() > self.limits.memory {
                return Err(SearchError::MemoryLimit);
            }
            if start < end && offset < end {
                (offset, is_revisit) = (end, false);
                continue;
            }
            // After an empty match, a longer one is tried before the search moves on.
            let longer = self.options | PCRE2_ANCHORED | PCRE2_NOTEMPTY_ATSTART;
            let other =
                matcher.find(offset, longer, counter)?.filter(|other| !found.ends_with(other));
            let len = other
                .inspect(|other| found.push(other))
                .map(|other| other[0][1].saturating_sub(other[0][0]));
            is_revisit = len.is_none();
            let next = match len {
                Some(len @ 1..) => Some(start.max(offset) + len),
                // The empty match lay ahead of `offset`, so a longer one has yet to be tried there.
                _ if offset < start && start < self.subject.len() => Some(start),
                _ => self.after_character(&matcher, start.max(offset)),
            };
            let Some(next) = next.filter(|&next| next <= self.subject.len()) else { return Ok(()) };
            offset = next;
        }
    }

    /// The end of the character or newline at `offset`.
    fn after_character(&self, matcher: &Matcher<'_>, offset: usize) -> Option<usize> {
        if self.subject[offset..].starts_with(b"\r\n") && self.regex.joins_crlf() {
            return Some(offset + 2);
        }
        (offset + 1..=self.subject.len()).find(|&next| matcher.is_boundary(next))
    }
}

fn charge((outcome, steps): (SearchResult, u64)) -> SearchResult {
    reductions::spend((steps / STEPS_PER_REDUCTION).try_into().unwrap_or(usize::MAX));
    outcome
}

/// Held while a search is in the pool. Dropping it, as a kill does, stops the search.
#[derive(Default)]
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
