//! A position in text, and reading the small things there: punctuation, atoms and strings.

use std::borrow::Cow;
use std::fmt::Display;

use super::quote::{ESCAPES, continues_atom, starts_atom};
use crate::{Atom, ParseError, atom_from_peer};

pub(super) type Result<T> = std::result::Result<T, ParseError>;

pub(super) struct Lexer<'t> {
    text: &'t str,
    pub(super) rest: &'t str,
}

impl<'t> Lexer<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        Self { text, rest: text.strip_prefix('\u{feff}').unwrap_or(text) }
    }

    pub(super) fn offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    pub(super) fn error_at(&self, offset: usize, cause: impl Display) -> ParseError {
        ParseError::new(self.text, offset, cause)
    }

    pub(super) fn expected(&self, what: impl Display) -> ParseError {
        match self.rest.chars().next() {
            Some(c) => self.error_at(self.offset(), format_args!("expected {what}, found `{c}`")),
            None => {
                self.error_at(self.offset(), format_args!("expected {what}, but the text ends"))
            }
        }
    }

    /// Passes over blanks and comments, and returns the character after them.
    pub(super) fn peek(&mut self) -> Option<char> {
        loop {
            self.take_while(|c| c <= ' ' || c.is_whitespace());
            if !self.rest.starts_with('%') {
                return self.rest.chars().next();
            }
            self.take_while(|c| c != '\n');
        }
    }

    /// Where the next token starts.
    pub(super) fn start(&mut self) -> usize {
        self.peek();
        self.offset()
    }

    /// Reads `token` if it is next, after any blanks.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.peek();
        self.eat_adjacent(token)
    }

    pub(super) fn eat_adjacent(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(format_args!("`{token}`"))) }
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'t str {
        self.take(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()))
    }

    pub(super) fn take(&mut self, len: usize) -> &'t str {
        let taken;
        (taken, self.rest) = self.rest.split_at(len);
        taken
    }

    fn next_char(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.take(c.len_utf8());
        Some(c)
    }

    pub(super) fn atom(&mut self) -> Result<Atom> {
        let start = self.start();
        let text: Cow<'_, str> = match self.peek() {
            Some('\'') => self.quoted('\'')?.into(),
            Some(c) if starts_atom(c) => self.take_while(continues_atom).into(),
            _ => return Err(self.expected("an atom")),
        };
        self.intern(start, &text)
    }

    pub(super) fn intern(&self, start: usize, text: &str) -> Result<Atom> {
        atom_from_peer(text).map_err(|error| self.error_at(start, error))
    }

    /// Reads one string, or several in a row as one.
    pub(super) fn strings(&mut self) -> Result<String> {
        let mut text = String::new();
        while self.peek() == Some('"') {
            text += &self.quoted('"')?;
        }
        Ok(text)
    }

    /// Reads from the quote that is next to the one that closes it.
    pub(super) fn quoted(&mut self, quote: char) -> Result<String> {
        let (start, mut text) = (self.offset(), String::new());
        // Read as three adjacent strings, it would mean something else.
        if self.rest.starts_with(r#"""""#) {
            return Err(self.error_at(start, "triple-quoted strings aren't supported; use \\n"));
        }
        self.next_char();
        while !self.rest.is_empty() {
            if self.rest.starts_with(quote) {
                self.next_char();
                return Ok(text);
            }
            text.push(self.character()?);
        }
        Err(self.error_at(start, format_args!("this `{quote}` is never closed")))
    }

    /// Reads a character or an escape.
    pub(super) fn character(&mut self) -> Result<char> {
        let start = self.offset();
        match self.next_char() {
            Some('\\') => {
                self.escape().ok_or_else(|| self.error_at(start, "this escape is no character"))
            }
            Some(c) => Ok(c),
            None => Err(self.expected("a character")),
        }
    }

    fn escape(&mut self) -> Option<char> {
        let octal =
            self.rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        let (digits, radix) = if octal > 0 {
            (self.take(octal), 8)
        } else if self.eat_adjacent("x{") {
            let digits = self.take_while(|c| c.is_ascii_hexdigit());
            (self.eat_adjacent("}").then_some(digits)?, 16)
        } else if self.eat_adjacent("x") {
            self.rest.get(..2).filter(|pair| pair.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
            (self.take(2), 16)
        } else {
            return match self.next_char()? {
                '^' => match self.next_char()? {
                    '?' => Some('\x7f'),
                    c @ ('@'..='_' | 'a'..='z') => Some(char::from(c as u8 & 31)),
                    _ => None,
                },
                's' => Some(' '),
                c => Some(
                    ESCAPES.iter().find(|(_, letter)| *letter == c).map_or(c, |(meant, _)| *meant),
                ),
            };
        };
        char::from_u32(u32::from_str_radix(digits, radix).ok()?)
    }
}
