//! What a word is, and how the input is cut into chunks of whole words.

use std::collections::VecDeque;
use std::io::{self, Cursor};
use std::mem;
use std::path::{Path, PathBuf};
use std::pin::Pin;

use tokio::fs::File;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::Result;

const CHUNK: usize = 512 << 10;
/// A word travels whole, so it must fit in a message.
const LONGEST_WORD_MIB: usize = 64;

/// A word is a run of the letters A to Z, in either case. Every other byte only separates words.
pub(super) fn words(chunk: &[u8]) -> impl Iterator<Item = String> {
    let runs = chunk.split(is_separator).filter(|run| !run.is_empty());
    runs.map(|run| String::from_utf8_lossy(run).to_ascii_lowercase())
}

fn is_separator(byte: &u8) -> bool {
    !byte.is_ascii_alphabetic()
}

/// The input, which is read only as fast as it is counted.
#[derive(Default)]
pub(super) struct Text {
    reading: Option<(PathBuf, Pin<Box<dyn AsyncRead + Send>>)>,
    unopened: VecDeque<PathBuf>,
    /// The start of a word that the last chunk had no room for.
    carried: Vec<u8>,
    read: u64,
    /// As far as it is known: a pipe counts as empty.
    size: u64,
}

impl Text {
    pub(super) fn of_files(paths: &[PathBuf]) -> Result<Self> {
        let mut text = Self { unopened: paths.iter().cloned().collect(), ..Self::default() };
        for path in paths {
            let metadata = path.metadata().map_err(|error| unreadable(path, &error))?;
            if metadata.is_dir() {
                return Err(unreadable(path, &io::ErrorKind::IsADirectory.into()).into());
            }
            text.size += metadata.len();
        }
        Ok(text)
    }

    /// About 5 MB in which, as in real text, the nth commonest word is n times as rare as the first.
    pub(super) fn made_up() -> Self {
        const VOCABULARY: &str = "the a process sends message to node and it traps until its \
            peer connects while other processes run on every scheduler so nothing is lost when \
            one daemon dies because each monitor fires once";
        let mut text = String::new();
        for line in 1..=200_000 {
            for (word, rank) in VOCABULARY.split(' ').zip(1..) {
                if line % rank == 0 {
                    text.extend([word, " "]);
                }
            }
            text.push('\n');
        }
        let size = text.len() as u64;
        Self {
            reading: Some((PathBuf::new(), Box::pin(Cursor::new(text)))),
            size,
            ..Self::default()
        }
    }

    pub(super) fn is_half_read(&self) -> bool {
        self.read >= self.size / 2 || (self.reading.is_none() && self.unopened.is_empty())
    }

    pub(super) async fn next_chunk(&mut self) -> Result<Option<Vec<u8>>> {
        let mut chunk = mem::take(&mut self.carried);
        // Everything up to here is one unfinished word.
        let mut searched = chunk.len();
        while self.read_more(&mut chunk).await? {
            if chunk.len() < CHUNK {
                continue;
            }
            if let Some(last) = chunk[searched..].iter().rposition(is_separator) {
                self.carried = chunk.split_off(searched + last + 1);
                break;
            }
            searched = chunk.len();
            if searched > LONGEST_WORD_MIB << 20 {
                return Err(format!("the text has a word of over {LONGEST_WORD_MIB} MiB").into());
            }
        }
        Ok(Some(chunk).filter(|chunk| !chunk.is_empty()))
    }

    /// Returns whether there was any more. Each file ends with a newline, so no word spans two.
    async fn read_more(&mut self, chunk: &mut Vec<u8>) -> Result<bool> {
        let (path, file) = match &mut self.reading {
            Some(reading) => reading,
            None => {
                let Some(path) = self.unopened.pop_front() else { return Ok(false) };
                let file = File::open(&path).await.map_err(|error| unreadable(&path, &error))?;
                self.reading.insert((path, Box::pin(file)))
            }
        };
        let read = file.take(CHUNK as u64).read_to_end(chunk).await;
        let read = read.map_err(|error| unreadable(path, &error))?;
        self.read += read as u64;
        if read < CHUNK {
            chunk.push(b'\n');
            self.reading = None;
        }
        Ok(true)
    }
}

fn unreadable(path: &Path, error: &io::Error) -> String {
    format!("cannot read {path:?}: {error}")
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn words_in(files: &[&[u8]]) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let paths: Vec<_> = (0..files.len()).map(|n| folder.path().join(n.to_string())).collect();
        paths.iter().zip(files).for_each(|(path, bytes)| std::fs::write(path, bytes).unwrap());
        let (mut text, mut found) = (Text::of_files(&paths).unwrap(), Vec::new());
        while let Some(chunk) = text.next_chunk().await.unwrap() {
            found.extend(words(&chunk));
        }
        found
    }

    #[tokio::test]
    async fn a_word_never_spans_two_files() {
        let found = words_in(&[b"One tw", b"", b"o caf\xe9s x2y"]).await;
        assert_eq!(found, ["one", "tw", "o", "caf", "s", "x", "y"]);
    }

    #[tokio::test]
    async fn a_word_is_never_split_between_chunks() {
        for length in [CHUNK - 3, CHUNK - 2, CHUNK - 1, CHUNK, 2 * CHUNK + 1] {
            let long = "w".repeat(length);
            let found = words_in(&[format!("a {long} end").as_bytes(), b"next"]).await;
            assert!(found == ["a", &long, "end", "next"], "a word of {length} letters");
        }
    }
}
