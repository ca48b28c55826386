//! The connection logic in memory, with no socket and no real clock.

pub(crate) mod world;

mod codec;
mod handshake;
mod liveness;
mod reassembly;
mod tie_break;

use std::time::Duration;

use trapline_dist::protocol::Profile;

fn profile(name: &str, creation: u32) -> Profile {
    Profile { creation, ..crate::support::fake_peer::profile(name, Duration::from_secs(15)) }
}
