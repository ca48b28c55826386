//! Bytecode processes on an embedded node: against OTP's, and beside Rust's.
#![cfg(feature = "beam")]

#[path = "../common/mod.rs"]
mod common;

mod agreement;
mod borrowed_mailbox;
mod calls;
mod halting;
mod mixed;
mod support;
mod watching;
