//! What services are built from: servers, supervisors, registries and process groups.
//!
//! Programs use this crate through `trapline`.
