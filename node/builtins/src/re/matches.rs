//! What a search found.

use std::fmt;
use std::iter::FusedIterator;
use std::ops::Range;
use std::sync::Arc;

use trapline_term::Binary;

use super::Regex;

/// All of a search's matches, in two allocations however many they are.
pub(super) struct MatchData {
    regex: Regex,
    subject: Binary,
    /// The start and end of each group, match after match.
    groups: Vec<[usize; 2]>,
    /// Where each match's groups begin, and where the last one's end.
    bounds: Vec<usize>,
}

impl MatchData {
    pub(super) fn new(regex: Regex, subject: Binary) -> Self {
        Self { regex, subject, groups: Vec::new(), bounds: vec![0] }
    }

    pub(super) fn push(&mut self, groups: &[[usize; 2]]) {
        self.groups.extend_from_slice(groups);
        self.bounds.push(self.groups.len());
    }

    /// Whether the last match had just these groups.
    pub(super) fn ends_with(&self, groups: &[[usize; 2]]) -> bool {
        matches!(self.bounds[..], [.., start, _] if self.groups[start..] == *groups)
    }

    pub(super) fn memory(&self) -> usize {
        size_of_val(&self.groups[..]) + size_of_val(&self.bounds[..])
    }
}

/// An iterator over the matches of a search, in order.
#[derive(Clone)]
pub struct Matches {
    found: Arc<MatchData>,
    unseen: Range<usize>,
}

/// One match, with what its groups captured. Group 0 is the whole match.
#[derive(Clone)]
pub struct Match {
    found: Arc<MatchData>,
    index: usize,
}

impl Match {
    /// What the whole pattern matched.
    pub fn bytes(&self) -> &[u8] {
        &self.found.subject[self.range()]
    }

    /// Where that is in the subject.
    pub fn range(&self) -> Range<usize> {
        self.group_range(0).unwrap_or_default()
    }

    /// What a group captured, if it exists and took part in the match.
    pub fn group(&self, number: usize) -> Option<&[u8]> {
        self.found.subject.get(self.group_range(number)?)
    }

    /// Where that is in the subject.
    pub fn group_range(&self, number: usize) -> Option<Range<usize>> {
        let &[start, end] = self.groups().get(number)?;
        (start <= end && end <= self.found.subject.len()).then_some(start..end)
    }

    /// What a named group captured. Of several with one name, it is the first that took part.
    pub fn named(&self, name: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.found.subject.get(self.named_range(name)?)
    }

    /// Where that is in the subject.
    pub fn named_range(&self, name: impl AsRef<[u8]>) -> Option<Range<usize>> {
        self.found.regex.groups_named(name.as_ref()).find_map(|number| self.group_range(number))
    }

    /// One more than the number of the last group that took part.
    pub(crate) fn group_count(&self) -> usize {
        self.groups().len()
    }

    fn groups(&self) -> &[[usize; 2]] {
        &self.found.groups[self.found.bounds[self.index]..self.found.bounds[self.index + 1]]
    }
}

impl fmt::Debug for Match {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries((0..self.group_count()).map(|n| self.group_range(n))).finish()
    }
}

impl From<MatchData> for Matches {
    fn from(found: MatchData) -> Self {
        Self { unseen: 0..found.bounds.len() - 1, found: Arc::new(found) }
    }
}

impl Iterator for Matches {
    type Item = Match;

    fn next(&mut self) -> Option<Match> {
        self.unseen.next().map(|index| Match { found: self.found.clone(), index })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.unseen.size_hint()
    }
}

impl DoubleEndedIterator for Matches {
    fn next_back(&mut self) -> Option<Match> {
        self.unseen.next_back().map(|index| Match { found: self.found.clone(), index })
    }
}

impl ExactSizeIterator for Matches {}

impl FusedIterator for Matches {}

impl fmt::Debug for Matches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}
