//! Compares what Trapline offers with the listings in `api/`, whose own tests share this file.
//!
//! Each line of a listing is one promise, and is complete by itself. So a new line is growth, and
//! a line that is gone or changed can break a user.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

const HEADER: &str = "# Generated. To renew it: RENEW=1 scripts/api\n\n";

/// Fails, with the lines that differ, unless `api/{file}` has `listing`. Under `RENEW=1` it writes
/// the file instead.
#[track_caller]
pub(crate) fn check(file: &str, listing: &str) {
    let crate_folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    // A packaged crate has no `api/` to compare with.
    if crate_folder.join("Cargo.toml.orig").exists() {
        return;
    }
    let mut paths = crate_folder.ancestors().map(|folder| folder.join("api").join(file));
    let path = paths.find(|path| path.exists()).expect("the listing is in the repository");
    let listing = format!("{HEADER}{}\n", listing.trim());
    if env::var_os("RENEW").is_some() {
        return fs::write(path, listing).expect("the listing can be written");
    }
    let promised = fs::read_to_string(path).expect("the listing can be read");
    assert!(
        promised == listing,
        "api/{file} differs from the code.\n{}",
        advice(&promised, &listing)
    );
}

fn advice(promised: &str, offered: &str) -> String {
    let [promised, offered] = [promised, offered].map(|text| text.lines().collect::<BTreeSet<_>>());
    let gone: String = promised.difference(&offered).map(|line| format!("- {line}\n")).collect();
    let new: String = offered.difference(&promised).map(|line| format!("+ {line}\n")).collect();
    let verdict = match gone.is_empty() {
        true => "Nothing is gone. If what is new is to be supported for ever",
        false => "A line with a minus was promised. Bring it back, or if no user can be broken",
    };
    format!("\n{gone}{new}\n{verdict}, run: RENEW=1 scripts/api\nSee docs/stability.md.")
}

#[test]
fn growth_is_told_from_loss() {
    assert!(advice("a\nc", "a\nb\nc").starts_with("\n+ b\n\nNothing is gone."));
    assert!(advice("a\nb", "a\nB").starts_with("\n- b\n+ B\n\nA line with a minus"));
}
