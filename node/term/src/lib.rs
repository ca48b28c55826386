//! Erlang terms for Trapline: heaps, atoms, formats and serde.
