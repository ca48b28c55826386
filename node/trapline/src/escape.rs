//! Escaping untrusted text for terminals and logs.

use std::fmt::Write;

/// Escapes whatever could start a line, drive a terminal or reorder what it shows. The escapes are
/// JSON's, so compact JSON keeps its meaning.
pub(crate) fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => line.push_str("\\n"),
            '\0'..='\x1f'
            | '\x7f'..='\u{9f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}' => {
                let _ = write!(line, "\\u{:04x}", u32::from(c));
            }
            _ => line.push(c),
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped_and_letters_are_not() {
        assert_eq!(one_line("é\n\x1b[2J\u{9b}\u{202e}"), r"é\n\u001b[2J\u009b\u202e");
    }

    #[test]
    fn escaped_json_means_the_same() {
        let text = "a\n\x7f\u{85}\\\u{2066}";
        let json = one_line(&serde_json::to_string(text).unwrap());
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
