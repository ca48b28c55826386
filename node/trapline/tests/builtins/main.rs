//! The trapping built-ins: that they are fair, that a kill frees them, and that they agree with OTP.
#![cfg(feature = "regex")]

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/memory.rs"]
mod memory;

mod agreement;
mod api;
mod fairness;
mod otp;
mod searches;
mod support;
