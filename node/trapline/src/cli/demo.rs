//! `demo`: runs the [demo](crate::demo), and prints what it found.

use std::cmp::Reverse;
use std::path::PathBuf;

use super::signals::Signals;
use super::{Failure, output};
use crate::demo::count_words;

/// Prints the `top` commonest words, or else every word.
pub(super) async fn demo(files: &[PathBuf], top: Option<usize>) -> Result<(), Failure> {
    let signals = Signals::install()?;
    let counts = tokio::select! {
        counts = count_words(files) => counts.map_err(Failure::new)?,
        signal = signals.first() => return Err(Failure::new(format!("interrupted by {signal}"))),
    };

    let total: u64 = counts.values().sum();
    let summary = [format!("total words: {total}"), format!("distinct words: {}", counts.len())];
    let mut words = Vec::from_iter(counts);
    words.sort_unstable();
    let line = |(word, count): &(String, u64)| format!("{count:7} {word}");
    match top {
        Some(top) => {
            words.sort_by_key(|&(_, count)| Reverse(count));
            output::lines(summary.into_iter().chain(words.iter().take(top).map(line)))
        }
        None => {
            summary.iter().for_each(output::note);
            output::lines(words.iter().map(line))
        }
    }
}
