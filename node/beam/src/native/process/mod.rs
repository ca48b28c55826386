//! Built-ins of processes: starting them, signalling to them and looking at them.

mod dictionary;
mod exceptions;
mod inspection;
mod processes;
