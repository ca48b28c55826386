//! What services are built from: servers, supervisors, registries and process groups.
//!
//! Programs use this crate through `trapline`.

mod group;
mod registry;

pub use group::{Group, GroupEvent, GroupSubscription, JoinError};
pub use registry::{GetOrStartError, RegisterError, Registry};
