//! Built-ins that compute on terms.

mod atoms;
mod binaries;
mod buffer;
pub(super) mod bulk;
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
mod queue;
mod sliced;
mod sorting;
mod tuples;
mod unicode;
mod walk;
mod zlib;
