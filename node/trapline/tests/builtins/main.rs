//! The trapping built-ins: that they are fair, that a kill frees them, and that they agree with OTP.

mod agreement;
mod api;
mod fairness;
mod memory;
mod otp;
mod searches;
mod support;
