//! Control messages: the tuples that say what a signal is, and whom it is for.
//!
//! They are read and written in place. A body is never looked at.

mod decode;
mod encode;

use super::Flags;
use crate::protocol::Incarnation;

/// Translates for one end of a connection.
#[derive(Debug, Clone, Copy)]
pub(super) struct ControlCodec {
    pub(super) local: Incarnation,
    pub(super) remote: Incarnation,
    pub(super) flags: Flags,
}

/// The first element of a control message. Those that end in `TRACED` also have a trace token.
mod op {
    pub(super) const LINK: u64 = 1;
    pub(super) const SEND: u64 = 2;
    pub(super) const EXIT: u64 = 3;
    pub(super) const NAME_SEND: u64 = 6;
    pub(super) const GROUP_LEADER: u64 = 7;
    pub(super) const EXIT2: u64 = 8;
    pub(super) const SEND_TRACED: u64 = 12;
    pub(super) const EXIT_TRACED: u64 = 13;
    pub(super) const NAME_SEND_TRACED: u64 = 16;
    pub(super) const EXIT2_TRACED: u64 = 18;
    pub(super) const MONITOR: u64 = 19;
    pub(super) const DEMONITOR: u64 = 20;
    pub(super) const DOWN: u64 = 21;
    pub(super) const SENDER_SEND: u64 = 22;
    pub(super) const SENDER_SEND_TRACED: u64 = 23;
    pub(super) const PAYLOAD_EXIT: u64 = 24;
    pub(super) const PAYLOAD_EXIT_TRACED: u64 = 25;
    pub(super) const PAYLOAD_EXIT2: u64 = 26;
    pub(super) const PAYLOAD_EXIT2_TRACED: u64 = 27;
    pub(super) const PAYLOAD_DOWN: u64 = 28;
    pub(super) const SPAWN: u64 = 29;
    pub(super) const SPAWN_TRACED: u64 = 30;
    pub(super) const SPAWNED: u64 = 31;
    pub(super) const SPAWNED_TRACED: u64 = 32;
    pub(super) const ALIAS_SEND: u64 = 33;
    pub(super) const ALIAS_SEND_TRACED: u64 = 34;
    pub(super) const UNLINK: u64 = 35;
    pub(super) const UNLINK_ACK: u64 = 36;
    pub(super) const ALTACT: u64 = 37;
}

/// The bits of a spawn reply.
const LINKED: u64 = 1;
const MONITORED: u64 = 2;

/// The bits of `ALTACT` that say more than its other elements do.
const HAS_PRIORITY: u64 = 1;
const TO_ALIAS: u64 = 4;
const IS_EXIT: u64 = 16;

/// The error in a reply to Erlang's `spawn_request`.
pub(super) fn refusal_atom(refusal: &SpawnRefusal) -> Atom {
    match refusal {
        SpawnRefusal::Undefined(_) => atoms::UNDEF,
        SpawnRefusal::BadArguments(_) | SpawnRefusal::BadName(_) => atoms::BADARG,
        SpawnRefusal::Stopping => atoms::NOCONNECTION,
        SpawnRefusal::SystemLimit => atoms::SYSTEM_LIMIT,
        SpawnRefusal::BadOption => atom!("badopt"),
    }
}

/// What an Erlang node means by that error.
pub(super) fn refusal_of(reason: &str) -> SpawnRefusal {
    match reason {
        "badopt" | "notsup" => SpawnRefusal::BadOption,
        "noconnection" => SpawnRefusal::Stopping,
        "system_limit" => SpawnRefusal::SystemLimit,
        other => {
            SpawnRefusal::BadArguments(format!("a spawn, which the node refused with {other}"))
        }
    }
}

use trapline_runtime::internal::dist::SpawnRefusal;
use trapline_term::{Atom, atom, atoms};
