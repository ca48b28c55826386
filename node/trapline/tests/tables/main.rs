//! Tables, through the public API and against a real OTP.

#[path = "../common/mod.rs"]
mod common;

mod generate;
mod kinds;
mod owners;
mod parallel;
mod scans;
mod specs;
mod support;
mod traps;
mod typed;
