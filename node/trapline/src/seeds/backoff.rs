//! How long to pause between attempts to connect.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::Duration;

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(5);

/// Pauses that double up to a cap. Each is cut by up to half at random, so that the nodes which
/// lost a seed together don't all dial it together.
pub(super) struct Backoff {
    ceiling: Duration,
    jitter: fastrand::Rng,
}

impl Backoff {
    /// The same `identity` gives the same pauses.
    pub(super) fn new(identity: impl Hash) -> Self {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(identity);
        Self { ceiling: FIRST, jitter: fastrand::Rng::with_seed(hash) }
    }

    pub(super) fn next_pause(&mut self) -> Duration {
        let pause = self.ceiling.mul_f64(1.0 - self.jitter.f64() / 2.0);
        self.ceiling = LONGEST.min(2 * self.ceiling);
        pause
    }

    /// Starts over, unless the connection was brief: a node that crashes in a loop gets no rush of
    /// dials.
    pub(super) fn note_connection(&mut self, lasted: Duration) {
        if lasted >= LONGEST {
            self.ceiling = FIRST;
        }
    }
}
