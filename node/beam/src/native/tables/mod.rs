//! Data that processes share: tables, persistent terms and counters.

mod atomics;
pub(super) mod ets;
mod persistent;
pub(super) mod resource;
