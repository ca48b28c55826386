//! The test cluster, and what is best tested on it.

mod clock;
mod faults;
mod nodes;
mod repeating;
mod seeds;
mod support;
