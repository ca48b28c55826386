//! Built-ins that compute on terms.

mod atoms;
mod binaries;
mod floats;
mod identifiers;
mod integers;
mod iodata;
mod maps;
mod math;
mod patterns;
mod sliced;
mod sorting;
mod tuples;
mod unicode;
mod walk;
