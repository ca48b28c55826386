//! What the daemons tell their test.
//!
//! All of them append events to one file: one before a call, and one after it. So the order of the
//! lines is an order in real time, and no clock is compared with another.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The files, in the daemons' working folder.
pub(crate) const HISTORY: &str = "history";
pub(crate) const DUMP: &str = "dump";

/// The lists' keys are the numbers below this. Each node has a client for each.
pub(crate) const KEYS: usize = 32;
/// The keys under which the durable singleton and the singleton process report.
pub(crate) const TICKER: usize = KEYS;
pub(crate) const BILLING: usize = KEYS + 1;

/// A call's random id, which is also the value that it pushes.
pub(crate) type Id = u64;

#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    Begin(Id, Call),
    /// A call with an id is made twice, and ends twice.
    End(Id, Outcome),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Call {
    pub(crate) client: char,
    pub(crate) key: usize,
    pub(crate) kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Kind {
    Read,
    Push,
    PushOnce,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Outcome {
    Answered(Answer),
    Failed { error: String, may_have_been_handled: bool },
}

/// A list as a call left it, and who had it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub(crate) length: usize,
    pub(crate) last: Option<Id>,
    pub(crate) epoch: i64,
    pub(crate) owner: Owner,
}

/// One run of a daemon.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Owner {
    pub(crate) node: char,
    pub(crate) os_pid: u32,
    pub(crate) is_upgraded: bool,
}

/// For each key, the values, and those that the new field has.
pub(crate) type Dump = BTreeMap<usize, (Vec<Id>, Vec<Id>)>;
