//! Text that comes from outside, made fit for a log line or an error.

use std::error::Error;

/// Keeps a peer's text from filling a log.
const LONGEST_LINE: usize = 1000;

/// Cuts `text` short, and escapes whatever could start a new line or drive a terminal.
pub(crate) fn one_line(text: &str) -> String {
    let mut line = String::new();
    let mut chars = text.chars();
    for c in chars.by_ref().take(LONGEST_LINE) {
        match c {
            '\'' | '"' | '\\' => line.push(c),
            _ => line.extend(c.escape_debug()),
        }
    }
    if chars.next().is_some() {
        line.push_str("...");
    }
    line
}

/// The innermost cause of `error`. The layers around it only say "connection error" in turn.
pub(crate) fn root_cause(mut error: &(dyn Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    match error.downcast_ref::<tonic::Status>() {
        Some(status) if status.message().is_empty() => status.code().description().to_owned(),
        Some(status) => one_line(status.message()),
        None => one_line(&error.to_string()),
    }
}
