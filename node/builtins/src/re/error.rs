//! Why a pattern was refused, or a search given up.

/// Why text isn't a pattern, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad pattern at byte {offset}: {message}")]
pub struct CompileError {
    message: String,
    offset: usize,
}

impl CompileError {
    pub(super) fn new(message: String, offset: usize) -> Self {
        Self { message, offset }
    }

    /// What is wrong, in PCRE2's words.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Where PCRE2 noticed it, in bytes from the start of the pattern.
    pub fn offset(&self) -> usize {
        self.offset
    }
}

/// Why a search could not tell whether there is a match.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SearchError {
    /// It reached its [`match_limit`](super::Search::match_limit).
    #[error("the pattern backtracks too much at one position of the subject")]
    MatchLimit,
    /// It reached its [`depth_limit`](super::Search::depth_limit).
    #[error("the pattern backtracks too deeply")]
    DepthLimit,
    /// It reached its [`work_limit`](super::Search::work_limit).
    #[error("the search is over its limit on work")]
    WorkLimit,
    /// It needed over 1 GiB, for backtracking or for the matches.
    #[error("the search is over its limit of 1 GiB of memory")]
    MemoryLimit,
    /// The offset is past the end of the subject, or inside a character.
    #[error("the offset is past the end of the subject, or inside a character")]
    BadOffset,
    /// The pattern is for Unicode, and the subject isn't UTF-8.
    #[error("the pattern is for Unicode, but the subject isn't UTF-8")]
    NotUtf8,
    /// The pattern has a fault that shows only in matching, such as endless recursion.
    #[error("{0}")]
    Pattern(String),
}
