//! Built-ins that compute on terms.

mod atoms;
mod binaries;
mod debug;
mod floats;
mod hash;
mod identifiers;
mod integers;
mod iodata;
mod maps;
mod math;
pub(super) mod packet;
mod patterns;
mod sliced;
mod sorting;
mod tuples;
mod unicode;
mod walk;
mod zlib;
