//! What services are built from: servers, supervisors, registries, groups, topics and streams.
//!
//! Programs use this crate through `trapline`.

mod answer;
mod background;
pub mod entity;
mod group;
mod membership;
mod registry;
mod replica;
mod server;
mod shutdown;
mod stream;
mod subscription;
mod supervisor;
mod tag;
mod timers;
mod topic;
mod value;

pub use group::{Group, GroupEvent, GroupSubscription, JoinError};
pub use membership::{Member, MemberEvent, Membership};
pub use membership::{announce_leaving, describe_member, introduce_member};
pub use registry::{GetOrStartError, RegisterError, Registry};
pub use server::{Forward, Handled, Server, Stop, To, Urgency};
pub use shutdown::shut_down;
pub use stream::{AskStream, CallStream, ReplyStream, StreamClosed, StreamReply};
pub use subscription::Subscription;
pub use supervisor::{
    Child, ChildInfo, ChildStatus, Restart, Shutdown, Supervisor, SupervisorError,
    SupervisorHandle, ToSupervisor,
};
pub use timers::Timers;
pub use topic::{Slow, Subscribe, Topic, TopicError, TopicStream};
