//! Built-ins that compute on terms.

mod atoms;
mod sliced;
mod tuples;
