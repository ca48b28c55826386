//! Bytecode on a node, against what OTP does with the same files.

mod coverage;
mod differential;
mod language;
mod loading;
mod records;
mod representation;
mod support;
