//! `.beam` files. What is loaded is trusted, so nothing here is run.

use std::fmt::{self, Write};

use crate::memory::measure;
use crate::{Verdict, refused};

/// A byte can inflate to a thousand, and each of those become a cell of a list.
const BYTES_PER_BYTE: usize = 32_000;
const BYTES_ANYWAY: usize = 4 << 20;

/// Reads, translates and lists `input` as a module, which must take little memory and keep none.
pub fn loader(input: &[u8]) -> Verdict {
    let (verdict, usage) = measure(|| list(input));
    let most = BYTES_ANYWAY + BYTES_PER_BYTE * input.len();
    assert!(usage.peak <= most, "{} bytes of input took {} bytes", input.len(), usage.peak);
    // Atoms are kept, but only the first time.
    if usage.kept != 0 {
        let (again, usage) = measure(|| list(input));
        assert_eq!((again, usage.kept), (verdict, 0), "the verdict, and the bytes that are kept");
    }
    verdict
}

fn list(input: &[u8]) -> Verdict {
    match trapline_beam::disassemble(input) {
        Ok(listing) => {
            write!(Terminal, "{listing}").unwrap();
            Verdict::Accepted
        }
        Err(error) => refused(error),
    }
}

/// Takes only text that is safe to show.
struct Terminal;

impl Write for Terminal {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
        Ok(())
    }
}
