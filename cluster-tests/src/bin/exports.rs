//! A daemon with Rust functions for Erlang to call.

use serde::Serialize;
use trapline::{Atom, Pid, Process, Term, export, process};

#[export(name = "rust:add")]
fn add(a: i64, b: i64) -> i64 {
    a.checked_add(b).expect("the sum overflows")
}

#[derive(Serialize)]
struct Count {
    words: usize,
    first: String,
}

#[export(name = "rust:count")]
fn count(text: String) -> Result<Count, &'static str> {
    let first = text.split_whitespace().next().ok_or("no words")?.to_owned();
    Ok(Count { words: text.split_whitespace().count(), first })
}

#[export(name = "rust:with_caller")]
fn with_caller(caller: &Process<Term>, value: Term) -> (Pid, Term) {
    (caller.pid(), value)
}

/// Receives `{Tag, Number}`.
#[export(name = "rust:await")]
async fn await_tagged(caller: &Process<Term>, tag: Atom) -> Option<u32> {
    let number = |message: &Term| message.to::<(Atom, u32)>().ok().filter(|it| it.0 == tag);
    number(&caller.receive_if(|message| number(message).is_some()).await).map(|it| it.1)
}

#[export(name = "rust:spin")]
async fn spin(turns: u64) {
    for turn in 0..turns {
        std::hint::black_box(turn);
    }
    panic!("spun out");
}

#[process(name = "rust:till")]
async fn till(p: Process<u64>, goal: u64) -> Result<u64, &'static str> {
    let mut takings = 0;
    while takings < goal {
        takings += p.receive().await;
    }
    if takings == goal { Ok(takings) } else { Err("too much") }
}

fn main() -> std::process::ExitCode {
    trapline::main()
}
