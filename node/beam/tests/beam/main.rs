//! Bytecode on a node, against what OTP does with the same files.

mod commands;
mod coverage;
mod differential;
mod language;
mod loading;
mod ports;
mod program;
mod records;
mod representation;
mod support;
mod system;
mod tables;
