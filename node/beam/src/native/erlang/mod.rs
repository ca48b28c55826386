//! The module `erlang`.

mod atoms;
mod dictionary;
mod exceptions;
mod inspection;
mod modules;
mod processes;
mod tuples;
