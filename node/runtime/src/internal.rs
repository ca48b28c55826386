//! What the other crates of the workspace build on. Users of `trapline` don't see it.
//!
//! A crate imports from the module of its own name, which `scripts/layers` checks.

/// What every crate may use: the control block, the inside of a node, and charging for work.
mod common {
    pub use trapline_types::{Deadline, Failures, Label, LogThrottle, Origin, Phase, panic_reason};

    pub use crate::api::{Codec, encoder_of, handle, node_of};
    pub use crate::mailbox::Message;
    pub use crate::node::{Output, Progress, SHUTDOWN_TIME, STALL_TIMEOUT, Stop};
    pub use crate::node::{start, start_simulated};
    pub use crate::process::{Core, Gone, Pcb, Relations, Resource, Settings, core};
    pub use crate::process::{Ending, MonitorAlias, MonitorEntry};
    pub use crate::scheduler::{Step, TimerKey, Trap, Trapping, as_trap, defer, reductions};
    pub use crate::signal::{Decoder, Encoded, decoding, overflow};
}

/// For built-in functions, sockets, and the functions that are found by name.
pub mod builtins {
    pub use trapline_types::{FunctionName, SpawnOptions, SpawnRefusal};

    pub use super::common::*;
    pub use crate::api::{ByNameHooks, Reader, read, reply_to};
    pub use crate::mailbox::{Cell, Read};
    pub use crate::process::{Mapper, Running, Start, mapper};
    pub use crate::signal::{Payload, SpawnRequest, discard};
}

/// For servers and supervisors: a mailbox with two readers, and calls that fail late.
pub mod behaviours {
    pub use trapline_types::Refusal;

    pub use super::common::*;
    pub use crate::api::{Class, EncodedCall, Envelope, Reader, System, addr_of, call_as, launch};
    pub use crate::api::{OpenCall, WITHHELD, Withheld, send_encoded};
    pub use crate::api::{mailbox_with, monitor, monitor_if_connected, poll_peek, read, reply_to};
    pub use crate::mailbox::{Cell, Missed, Read, SetAside, Stamp};
    pub use crate::process::{Alias, HeldCalls, fail_held, hold, reference_by, run_held};
    pub use crate::remote::{Peer, register, set_bound, start_reviewing, subscribe};
    pub use crate::signal::{Payload, decoding_node, discard, turn_down};
}

/// For carriers and the admin service: peers, and what they say to each other.
pub mod dist {
    pub use trapline_types::{PeerCounters, Room, Traffic, apply_error, name_from_peer};
    pub use trapline_types::{Refusal, SpawnOptions, SpawnRefusal, Target};

    pub use super::common::*;
    pub use crate::api::{ByNameHooks, EncodedCall, send_encoded, spawn_link_encoded};
    pub use crate::process::Start;
    pub use crate::remote::{Flow, Network, Peer, Piece};
    pub use crate::signal::{ExitReason, Payload, Signal, SpawnRequest};
}

/// For the interpreter: the steps of a receive, and signals with Erlang's options.
pub mod beam {
    pub use super::common::*;
    pub use crate::api::{AnyMessage, Class, Code, charge, exit_here, launch, monitor};
    pub use crate::api::{monitor_node, peek, send_as, send_exit, send_now, send_signal};
    pub use crate::mailbox::{AtEnd, Cursor, Peeked};
    pub use crate::node::halt;
    pub use crate::process::reference_by;
    pub use crate::process::{Alias, DownHandler, Location, LookupCache, Monitored, Running};
    pub use crate::remote::{OnBusy, Peer, abandon_spawn, register, request_spawn, subscribe};
    pub use crate::scheduler::{Body, Flag, Wait, index_among, note};
    pub use crate::signal::{Payload, Signal, SpawnRequest, demonitor};
}

/// For starting a node, and for what the macros expand to.
pub mod trapline {
    pub use trapline_types::{DropGuard, FromList, FunctionName, PeerCounters};
    pub use trapline_types::{Provided, decode_arguments};

    pub use super::common::*;
    pub use crate::api::{Filter, function, receive_with, send_encoded};
    pub use crate::process::Interposer;
    pub use crate::remote::{Peer, Piece};
    pub use crate::scheduler::Body;
}
