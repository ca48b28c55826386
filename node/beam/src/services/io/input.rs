//! stdin, as lines and characters. Every call here may block.

use std::collections::VecDeque;
use std::io::{self, BufRead};

use trapline_builtins::unicode::Encoding;

/// What has been read, and not taken yet. It stays bytes, since the encoding can change.
#[derive(Default)]
pub(super) struct Input(VecDeque<u8>);

impl Input {
    /// The next line with its newline, or `None` at the end of the input.
    pub(super) fn line(&mut self, encoding: Encoding) -> Option<String> {
        let mut line = String::new();
        while !line.ends_with('\n')
            && let Some(character) = self.character(encoding)
        {
            line.push(character);
        }
        (!line.is_empty()).then_some(line)
    }

    /// Up to `count` characters, or `None` at the end of the input.
    pub(super) fn characters(&mut self, count: usize, encoding: Encoding) -> Option<String> {
        let text: String = std::iter::from_fn(|| self.character(encoding)).take(count).collect();
        (count == 0 || !text.is_empty()).then_some(text)
    }

    pub(super) fn put_back(&mut self, text: &str, encoding: Encoding) {
        match encoding {
            Encoding::Latin1 => text.chars().rev().for_each(|c| self.0.push_front(c as u8)),
            _ => text.bytes().rev().for_each(|byte| self.0.push_front(byte)),
        }
    }

    /// A byte that starts no UTF-8 character is read as Latin-1.
    fn character(&mut self, encoding: Encoding) -> Option<char> {
        let first = self.peek(0)?;
        let width = first.leading_ones() as usize;
        if encoding != Encoding::Latin1
            && (2..=4).contains(&width)
            && let Some(bytes) = (0..width).map(|at| self.peek(at)).collect::<Option<Vec<_>>>()
            && let Ok(text) = str::from_utf8(&bytes)
        {
            self.0.drain(..width);
            return text.chars().next();
        }
        self.0.pop_front().map(char::from)
    }

    /// An input that can't be read has ended.
    fn peek(&mut self, at: usize) -> Option<u8> {
        while self.0.len() <= at {
            let mut stdin = io::stdin().lock();
            let bytes = match stdin.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok([]) | Err(_) => return None,
                Ok(bytes) => bytes,
            };
            let count = bytes.len();
            self.0.extend(bytes);
            stdin.consume(count);
        }
        Some(self.0[at])
    }
}
