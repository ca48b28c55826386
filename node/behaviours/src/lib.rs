//! What services are built from: servers, supervisors, registries and process groups.
//!
//! Programs use this crate through `trapline`.

mod background;
mod group;
mod membership;
mod registry;
mod server;
mod shutdown;
mod subscription;
mod supervisor;

pub use group::{Group, GroupEvent, GroupSubscription, JoinError};
pub use membership::{Member, MemberEvent, Membership};
pub use membership::{announce_leaving, describe_member, introduce_member};
pub use registry::{GetOrStartError, RegisterError, Registry};
pub use server::{Handled, Server, Stop, To, Urgency};
pub use shutdown::shut_down;
pub use subscription::Subscription;
pub use supervisor::{
    Child, ChildInfo, ChildStatus, Restart, Shutdown, Supervisor, SupervisorError,
    SupervisorHandle, ToSupervisor,
};
