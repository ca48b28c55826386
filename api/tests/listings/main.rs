//! The listings of the protocol, and of all that a program can reach through the `trapline` crate.
//! Those of the command line and the config come from that crate's own tests.
//!
//! rustdoc describes one crate at a time, and most of the API is defined in the inner crates. So
//! `exports` follows the re-exports, `listing` says which lines an item gets, and `syntax` writes
//! types under the names that a user knows.

#[path = "../../../node/trapline/src/api_listing.rs"]
mod api_listing;
mod exports;
mod listing;
mod protocol;
mod syntax;

use std::env;
use std::path::Path;

#[test]
fn the_listing_of_the_rust_api_is_current() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../doc");
    let crates = match exports::read(&folder) {
        Ok(crates) => crates,
        Err(format) => {
            let notice =
                format!("this rustdoc writes format {format}; the listing needs Rust 1.95");
            assert!(env::var_os("CI").is_none() && env::var_os("RENEW").is_none(), "{notice}");
            return eprintln!("Skipped: {notice}.");
        }
    };
    api_listing::check("rust.txt", &listing::of(&crates, &exports::of(&crates)));
}

#[test]
fn the_listing_of_the_protocol_is_current() {
    api_listing::check("protocol.txt", &protocol::listing().unwrap());
}
