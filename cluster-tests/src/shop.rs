//! A user's program, with defaults of its own.

use std::process::ExitCode;

use trapline::{App, Cookie};

#[trapline::process]
async fn price(items: u64) -> u64 {
    items * 7
}

fn main() -> ExitCode {
    App::new().configure(|node| node.name("shop@127.0.0.1:0").cookie(Cookie::new("shop"))).main()
}
