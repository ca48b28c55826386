//! Data that processes share: tables, persistent terms and counters.

mod atomics;
mod ets;
mod persistent;
pub(super) mod resource;
