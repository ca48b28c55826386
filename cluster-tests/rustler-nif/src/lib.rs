//! The NIFs of `tests/erlang/nifs/rusty.erl`.
// No executable can be linked from this, since only a node has the `enif_*` functions.
#![cfg(not(test))]

use std::collections::HashMap;
use std::sync::Mutex;
use std::thread;

use rustler::{Binary, Env, LocalPid, Monitor, NewBinary, NifMap, NifTaggedEnum, OwnedEnv};
use rustler::{Resource, ResourceArc};

#[derive(NifTaggedEnum)]
enum Shape {
    Point,
    Circle(f64),
    Box { width: f64, height: f64 },
}

#[derive(NifMap)]
struct Tally {
    total: u64,
    words: HashMap<String, u32>,
}

/// Holds lines, and tells its owner when a watched process exits.
struct Journal {
    owner: LocalPid,
    lines: Mutex<Vec<String>>,
}

#[rustler::resource_impl]
impl Resource for Journal {
    fn down<'a>(&'a self, env: Env<'a>, pid: LocalPid, _: Monitor) {
        let _ = env.send(&self.owner, (pid, self.lines.lock().unwrap().clone()));
    }
}

#[rustler::nif]
fn area(shape: Shape) -> f64 {
    match shape {
        Shape::Point => 0.0,
        Shape::Circle(radius) => 3.0 * radius * radius,
        Shape::Box { width, height } => width * height,
    }
}

#[rustler::nif(schedule = "DirtyCpu")]
fn tally(text: &str) -> Tally {
    let mut words = HashMap::new();
    text.split(' ').for_each(|word| *words.entry(word.to_owned()).or_default() += 1);
    Tally { total: text.split(' ').count() as u64, words }
}

#[rustler::nif]
fn reversed<'a>(env: Env<'a>, bytes: Binary<'a>) -> Binary<'a> {
    let mut copy = NewBinary::new(env, bytes.len());
    copy.copy_from_slice(&bytes);
    copy.reverse();
    copy.into()
}

#[rustler::nif]
fn parse(text: &str) -> Result<i128, String> {
    text.parse::<i128>().map_err(|error| error.to_string())
}

#[rustler::nif]
fn journal(env: Env<'_>, watched: LocalPid) -> ResourceArc<Journal> {
    let journal = ResourceArc::new(Journal { owner: env.pid(), lines: Mutex::default() });
    journal.monitor(Some(env), &watched);
    journal
}

#[rustler::nif]
fn note(journal: ResourceArc<Journal>, line: String) {
    journal.lines.lock().unwrap().push(line);
}

#[rustler::nif]
fn count_to(env: Env<'_>, last: u32) {
    let to = env.pid();
    thread::spawn(move || {
        let mut own = OwnedEnv::new();
        (1..=last).try_for_each(|number| own.send_and_clear(&to, |_| ("count", number)))
    });
}

#[rustler::nif]
fn give_up() -> u32 {
    std::panic::resume_unwind(Box::new("on purpose"))
}

rustler::init!("rusty");
