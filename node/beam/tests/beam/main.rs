//! Bytecode on a node, against what OTP does with the same files.

mod language;
mod loading;
mod records;
mod support;
