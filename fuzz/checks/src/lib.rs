//! What must hold for any input to the parsers that are written here.
//!
//! Each function takes one input, and panics if a property fails. `scripts/fuzz` drives them with
//! libFuzzer, and this crate's tests with the inputs in `fuzz/seeds`.

mod erlang;
mod external;
mod frames;
mod loader;
mod memory;
mod text;

pub use erlang::erlang;
pub use external::external;
pub use frames::frames;
pub use loader::loader;
pub use text::text;

/// What a parser made of an input. Either is fine, as long as it is consistent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// All of it was valid.
    Accepted,
    /// It was refused with an error.
    Refused,
}

/// An error may quote its input, and must be fit for a log all the same.
fn refused(error: impl std::fmt::Display) -> Verdict {
    let line = error.to_string();
    assert!(!line.is_empty() && !line.contains(char::is_control), "a bad error message: {line:?}");
    Verdict::Refused
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;

    /// Checks each seed, which must be accepted unless its name starts with `bad-`, and then copies
    /// of it that are cut short or have one byte changed.
    fn replay(target: &str, check: fn(&[u8]) -> Verdict) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../seeds").join(target);
        let seeds: Vec<_> = fs::read_dir(folder).unwrap().map(Result::unwrap).collect();
        assert!(!seeds.is_empty());
        for seed in seeds {
            println!("{}", seed.path().display());
            let input = fs::read(seed.path()).unwrap();
            let is_bad = seed.file_name().to_string_lossy().starts_with("bad-");
            assert_eq!(check(&input), if is_bad { Verdict::Refused } else { Verdict::Accepted });
            for at in (0..input.len()).step_by(1 + input.len() / 64) {
                check(&input[..at]);
                check(&[&input[..at], &[input[at].wrapping_add(1)], &input[at + 1..]].concat());
            }
        }
    }

    #[test]
    fn the_external_formats_seeds_pass() {
        replay("external", external);
    }

    #[test]
    fn the_text_forms_seeds_pass() {
        replay("text", text);
    }

    #[test]
    fn the_frames_seeds_pass() {
        replay("frames", frames);
    }

    #[test]
    fn the_seeds_of_erlangs_protocol_pass() {
        replay("erlang", erlang);
    }

    #[test]
    fn the_loaders_seeds_pass() {
        replay("loader", loader);
    }
}
