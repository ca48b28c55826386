//! The text form: Erlang's term syntax, extended so that every term can be read back.

mod bits;
mod lexer;
mod number;
mod parse;
mod print;
mod quote;

pub(crate) use print::Clipped;
pub(crate) use quote::write_char;
