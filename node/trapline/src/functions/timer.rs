//! The module `timer`.

use std::time::Duration;

use crate::term::View;
use crate::{Process, Term, atom, process};

#[process(name = "timer:sleep")]
async fn sleep(p: Process<()>, time: Term) {
    match time.view() {
        View::Int(ms @ 0..) => tokio::time::sleep(Duration::from_millis(ms.unsigned_abs())).await,
        View::BigInt(ms) if !ms.is_negative() => std::future::pending().await,
        View::Atom(time) if time == atom!("infinity") => std::future::pending().await,
        _ => p.exit(atom!("timeout_value")).await,
    }
}
