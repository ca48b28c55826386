//! Printing text: atoms, strings and binaries.

use std::fmt::{self, Write};

use crate::Atom;

const RESERVED: [&str; 29] = [
    "after", "and", "andalso", "band", "begin", "bnot", "bor", "bsl", "bsr", "bxor", "case",
    "catch", "cond", "div", "else", "end", "fun", "if", "let", "maybe", "not", "of", "or",
    "orelse", "receive", "rem", "try", "when", "xor",
];

/// The characters that have an escape of one letter, with that letter.
pub(super) const ESCAPES: [(char, char); 8] = [
    ('\n', 'n'),
    ('\r', 'r'),
    ('\t', 't'),
    ('\x0b', 'v'),
    ('\x08', 'b'),
    ('\x0c', 'f'),
    ('\x1b', 'e'),
    ('\x7f', 'd'),
];

pub(super) fn starts_atom(c: char) -> bool {
    matches!(c, 'a'..='z' | 'ß'..='ö' | 'ø'..='ÿ')
}

pub(super) fn continues_atom(c: char) -> bool {
    starts_atom(c) || matches!(c, 'A'..='Z' | 'À'..='Ö' | 'Ø'..='Þ' | '0'..='9' | '_' | '@')
}

/// What a node's name may hold and still go unquoted in a pid.
pub(super) fn continues_node(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '@' | '.' | ':' | '-' | '[' | ']')
}

/// Whether Erlang takes the character for a sign of text.
pub(super) fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}' | '\u{10000}'.. | '\x08'..='\r' | '\x1b')
}

/// Writes a character, escaped if it could break a line, move a cursor or reorder text.
pub(crate) fn write_char(out: &mut impl Write, c: char) -> fmt::Result {
    match c {
        '\u{61c}'
        | '\u{200e}'
        | '\u{200f}'
        | '\u{2028}'..='\u{202e}'
        | '\u{2066}'..='\u{2069}'
        | '\u{fffe}'
        | '\u{ffff}' => write!(out, "\\x{{{:X}}}", u32::from(c)),
        _ if !c.is_control() => out.write_char(c),
        _ => match ESCAPES.iter().find(|(escaped, _)| *escaped == c) {
            Some((_, letter)) => write!(out, "\\{letter}"),
            None => write!(out, "\\{:03o}", u32::from(c)),
        },
    }
}

pub(super) fn write_quoted(
    out: &mut impl Write,
    quote: char,
    text: impl IntoIterator<Item = char>,
) -> fmt::Result {
    out.write_char(quote)?;
    for c in text {
        if c == quote || c == '\\' {
            out.write_char('\\')?;
        }
        write_char(out, c)?;
    }
    out.write_char(quote)
}

pub(super) fn write_atom(out: &mut impl Write, atom: Atom) -> fmt::Result {
    let text = atom.as_str();
    let is_word = text.starts_with(starts_atom) && text.chars().all(continues_atom);
    write_name(out, text, is_word && !RESERVED.contains(&text))
}

pub(super) fn write_node(out: &mut impl Write, node: Atom) -> fmt::Result {
    let text = node.as_str();
    write_name(out, text, !text.is_empty() && text.chars().all(continues_node))
}

fn write_name(out: &mut impl Write, text: &str, is_bare: bool) -> fmt::Result {
    if is_bare { out.write_str(text) } else { write_quoted(out, '\'', text.chars()) }
}

/// Writes a binary as text if it looks like text. Only the first `visible` characters will be shown,
/// so the rest has no say.
pub(super) fn write_binary(out: &mut impl Write, bytes: &[u8], visible: usize) -> fmt::Result {
    let shown = &bytes[..bytes.len().min(visible.saturating_add(1).saturating_mul(4))];
    let utf8 = match str::from_utf8(shown) {
        Err(error) if shown.len() < bytes.len() && error.error_len().is_none() => {
            str::from_utf8(&shown[..error.valid_up_to()]).ok()
        }
        whole => whole.ok(),
    };
    let latin1 = || shown.iter().copied().map(char::from);
    out.write_str("<<")?;
    match utf8 {
        Some(text) if !text.is_empty() && text.chars().all(is_printable) => {
            write_quoted(out, '"', text.chars())?;
            out.write_str(if text.is_ascii() { "" } else { "/utf8" })?;
        }
        None if latin1().all(is_printable) => write_quoted(out, '"', latin1())?,
        _ => write_separated(out, ",", shown)?,
    }
    out.write_str(">>")
}

pub(super) fn write_separated(
    out: &mut impl Write,
    separator: &str,
    items: impl IntoIterator<Item = impl fmt::Display>,
) -> fmt::Result {
    for (at, item) in items.into_iter().enumerate() {
        write!(out, "{}{item}", if at == 0 { "" } else { separator })?;
    }
    Ok(())
}
