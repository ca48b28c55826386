//! Tables, through the public API and against a real OTP.

mod generate;
mod kinds;
mod otp;
mod owners;
mod parallel;
mod scans;
mod specs;
mod support;
mod traps;
mod typed;
