//! Regular expressions with the syntax and results of PCRE2, as Erlang's `re` has them.
//!
//! Compile a [`Regex`] once, and [`search`](Regex::search) with it any number of times. No pattern
//! or subject holds up a scheduler: a long search goes to the blocking pool, and stops there if its
//! caller is killed or stops waiting.

mod error;
mod matches;
mod pcre;
mod regex;
mod search;
mod step_counter;

pub use error::{CompileError, SearchError};
pub use matches::{Match, Matches};
pub(crate) use pcre::version;
pub use regex::{Flag, Newline, Regex};
pub use search::Search;
pub(crate) use search::Wanted;
