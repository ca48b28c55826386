//! What can go wrong. Every message is one short line, with any input in it escaped.

use std::fmt::{self, Write};

use thiserror::Error;

use crate::text::{Clipped, write_char};

/// The most characters of a serde message that an error keeps.
const MESSAGE_CHARS: usize = 200;

/// Why an atom couldn't be created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum AtomError {
    /// The text has more than 255 characters.
    #[error("an atom has at most 255 characters")]
    TooLong,
    /// The table holds as many atoms as it may.
    #[error("the atom table is full ({limit} atoms); raise max_atoms")]
    #[non_exhaustive]
    TableFull {
        /// The size of the table.
        limit: usize,
    },
    /// Input has created as many atoms as it may. Those that exist still decode.
    #[error(
        "input has used up its quota of {quota} new atoms; send data as binaries, or raise max_atoms"
    )]
    #[non_exhaustive]
    QuotaSpent {
        /// How many atoms input may create.
        quota: usize,
    },
    /// The atom doesn't exist, and the caller allowed no new ones.
    #[error("an atom doesn't exist yet, and new ones are not allowed")]
    Unknown,
}

/// Why a Rust value couldn't be turned into bytes or a term.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum EncodeError {
    /// The encoding would be longer than allowed.
    #[error("the encoded value is over the limit of {limit} bytes (max_message_size)")]
    TooLarge {
        /// The limit, in bytes.
        limit: usize,
    },
    /// The value nests more deeply than allowed.
    #[error("the value nests more than {limit} levels deep (max_nesting)")]
    TooDeep {
        /// The limit, in levels.
        limit: usize,
    },
    /// A name couldn't be made an atom.
    #[error(transparent)]
    Atom(#[from] AtomError),
    /// A map would have a key twice, or the value's `Serialize` failed.
    #[error("{0}")]
    Invalid(String),
}

/// Why bytes or a term couldn't be decoded.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The bytes aren't in the external term format.
    #[error("malformed term at byte {offset}: {cause}")]
    #[non_exhaustive]
    Malformed {
        /// How far decoding got. In a compressed term, this counts inflated bytes.
        offset: usize,
        /// What is wrong there.
        cause: &'static str,
    },
    /// The bytes are longer than allowed, or would be once inflated.
    #[error("the encoded term is over the limit of {limit} bytes (max_message_size)")]
    TooLarge {
        /// The limit, in bytes.
        limit: usize,
    },
    /// The term would take more memory than allowed.
    #[error("the decoded term would be over the limit of {limit} bytes (max_decoded_size)")]
    TooLargeDecoded {
        /// The limit, in bytes.
        limit: usize,
    },
    /// The term nests more deeply than a Rust value may.
    #[error("the term nests more than {limit} levels deep (max_nesting)")]
    TooDeep {
        /// The limit, in levels.
        limit: usize,
    },
    /// An atom in the term couldn't be created.
    #[error(transparent)]
    Atom(#[from] AtomError),
    /// The term isn't of the Rust type that was asked for.
    #[error("{0}")]
    Mismatch(String),
}

/// Why text isn't a term, and where.
///
/// ```
/// # use trapline_term as trapline;
/// let error = "{ok, 1".parse::<trapline::Term>().unwrap_err();
/// assert_eq!(error.to_string(), "line 1, column 7: expected `,` or `}`, but the text ends");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[error("line {line}, column {column}: {cause}")]
pub struct ParseError {
    offset: usize,
    line: usize,
    column: usize,
    cause: String,
}

impl ParseError {
    pub(crate) fn new(text: &str, offset: usize, cause: impl fmt::Display) -> Self {
        let before = &text[..offset];
        let line = 1 + before.matches('\n').count();
        let column = 1 + before.chars().rev().take_while(|&c| c != '\n').count();
        Self { offset, line, column, cause: one_line(cause) }
    }

    /// The position in bytes, from 0.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The column in characters, from 1.
    pub fn column(&self) -> usize {
        self.column
    }
}

/// Makes a message that may quote input safe for a log.
pub(crate) fn one_line(message: impl fmt::Display) -> String {
    let mut clipped = Clipped::new(String::new(), Some(MESSAGE_CHARS));
    // An error here only says that the message was cut short.
    let _ = write!(clipped, "{message}");
    let mut line = String::new();
    for c in clipped.into_inner().chars() {
        let _ = write_char(&mut line, c);
    }
    line
}
