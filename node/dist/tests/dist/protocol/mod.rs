//! The connection logic in memory, with no socket and no real clock.

pub(crate) mod world;

mod codec;
mod handshake;
mod liveness;
mod reassembly;
mod tie_break;

use std::time::Duration;

use trapline_dist::protocol::Profile;

pub(crate) fn profile(name: &str, creation: u32) -> Profile {
    Profile {
        name: name.to_owned(),
        creation,
        silence_timeout: Duration::from_secs(15),
        max_message_size: 1 << 20,
        features: trapline_proto::v1::FEATURES,
    }
}
