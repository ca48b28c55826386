//! Saying why a term isn't of the type that was asked for.

use std::fmt::Display;

use serde::de::{self, Expected, Unexpected};

use super::session;
use crate::DecodeError;
use crate::error::one_line;
use crate::etf::read::Token;

#[cold]
pub(super) fn mismatch(token: &Token<'_>, expected: &dyn Expected) -> DecodeError {
    let what = match token {
        Token::Int(value) => return found(format_args!("the integer {value}"), expected),
        Token::Atom(name) => return found(format_args!("the atom '{name}'"), expected),
        Token::Tuple(len) => return found(format_args!("a tuple of size {len}"), expected),
        Token::BigInt { .. } => "a big integer",
        Token::Float(_) => "a float",
        Token::Ref(_) => "a reference",
        Token::Port(_) => "a port",
        Token::Pid(_) => "a pid",
        Token::Export(_) | Token::Fun(..) => "a fun",
        Token::Record(_) => "a record",
        Token::Map(_) => "a map",
        Token::String(_) | Token::List(_) => "a list",
        Token::Binary(..) => "a binary",
        Token::Bitstring { .. } => "a bitstring",
    };
    found(what, expected)
}

#[cold]
pub(super) fn found(what: impl Display, expected: &dyn Expected) -> DecodeError {
    de::Error::custom(format_args!("expected {expected}, found {what}"))
}

impl de::Error for DecodeError {
    #[cold]
    fn custom<T: Display>(message: T) -> Self {
        DecodeError::Mismatch(one_line(message))
    }

    #[cold]
    fn invalid_type(unexpected: Unexpected<'_>, expected: &dyn Expected) -> Self {
        session::learn(|feedback| feedback.note_refusal(unexpected, expected));
        found(unexpected, expected)
    }

    #[cold]
    fn unknown_variant(variant: &str, variants: &'static [&'static str]) -> Self {
        session::learn(|feedback| feedback.note_variants(variants));
        Self::custom(format_args!(
            "'{variant:.60}' is none of the variants {}",
            variants.join(", ")
        ))
    }
}
