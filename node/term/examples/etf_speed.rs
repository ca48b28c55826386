//! Times the path of a remote message: `cargo run --release -p trapline-term --example etf_speed`.

use std::hint::black_box;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use trapline_term::etf::{self, Limits};
use trapline_term::{Binary, Pid, Term, atom};

#[derive(Serialize, Deserialize)]
enum Message {
    Done,
    Item(u64, Binary),
    Ping(Pid),
}

/// Prints the best of many short rounds, which is the one that other programs disturbed least.
fn time<T>(name: &str, mut work: impl FnMut() -> T) {
    const CALLS: u32 = 10_000;
    let round = |_| {
        let start = Instant::now();
        (0..CALLS).for_each(|_| drop(black_box(work())));
        start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
    };
    println!("  {name:<18}{:6.1} ns", (0..200).map(round).fold(f64::MAX, f64::min));
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let limits = black_box(Limits::default());
    time("a bare allocation", || Binary::copy_from_slice(black_box(b"sixteen bytes ok")));
    let item = Message::Item(123_456, "sixteen bytes ok".into());
    for message in [item, Message::Ping(Pid::new(atom!("a@127.0.0.1"), 85, 1699))] {
        let (bytes, term) = (etf::to_vec(&message, limits)?, Term::from_value(&message)?);
        println!("{term:.30}");
        time("etf::to_vec", || etf::to_vec(black_box(&message), limits));
        time("etf::from_slice", || etf::from_slice::<Message>(black_box(&bytes), limits));
        time("etf::decode", || etf::decode(black_box(&bytes), limits));
        time("Term::from_value", || Term::from_value(black_box(&message)));
        time("Term::to", || black_box(&term).to::<Message>());
    }
    Ok(())
}
