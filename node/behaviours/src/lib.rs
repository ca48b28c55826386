//! What services are built from: servers, supervisors, registries and process groups.
//!
//! Programs use this crate through `trapline`.

mod group;
mod registry;
mod server;
mod shutdown;
mod supervisor;

pub use group::{Group, GroupEvent, GroupSubscription, JoinError};
pub use registry::{GetOrStartError, RegisterError, Registry};
pub use server::{Handled, Server, Stop, To, Urgency};
pub use shutdown::shut_down;
pub use supervisor::{
    Child, ChildInfo, ChildStatus, Restart, Shutdown, Supervisor, SupervisorError,
    SupervisorHandle, ToSupervisor,
};
