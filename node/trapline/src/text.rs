//! Text on its way in from files, and out to terminals and logs.

use std::fmt::Write;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Far above any config or cookie, and a quick end for a path such as `/dev/zero`.
const LARGEST_FILE: u64 = 16 << 20;

/// Reads a small file in UTF-8, or in the encoding that its byte-order mark names.
pub(crate) fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(LARGEST_FILE).read_to_end(&mut bytes)? as u64 == LARGEST_FILE {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        // UTF-16 without its mark would pass for UTF-8 with NULs, and so for another cookie.
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(io::Error::other("it is not valid text; save it as UTF-8")),
    }
}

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
