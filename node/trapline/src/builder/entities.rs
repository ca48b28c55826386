//! The settings for entities: their store, and the node's lease.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use trapline_behaviours::entity::EntitySettings;
use trapline_store::{Location, LocationError};

use super::{NodeBuilder, StartError, require};
use crate::Cookie;

#[derive(Debug, Clone, Default)]
pub(crate) struct EntityKeys {
    /// It is parsed at once, so that `Debug` shows no password.
    pub(crate) store: Option<Result<Location, LocationError>>,
    lease: Option<Duration>,
}

impl NodeBuilder {
    /// Names the store for [entities](crate::Entity) and singletons: `sqlite:PATH` for nodes on one host,
    /// or a `postgres://` URL.
    ///
    /// By default, nodes on loopback with the same cookie share an SQLite file in the user's data folder.
    /// Any other node must name its store before it can use entities.
    pub fn store(mut self, location: impl AsRef<str>) -> Self {
        self.entities.store = Some(location.as_ref().parse());
        self
    }

    /// Sets how long this node may go without reaching the store before its entities stop, and other
    /// nodes take them over. The default is 4 s.
    pub fn lease(mut self, duration: Duration) -> Self {
        self.entities.lease = Some(duration);
        self
    }
}

impl EntityKeys {
    pub(crate) fn lease(&self) -> Duration {
        self.lease.unwrap_or(Duration::from_secs(4))
    }

    pub(super) fn check(&self) -> Result<(), StartError> {
        self.store.clone().transpose().map_err(|error| StartError::Store(error.to_string()))?;
        let leases = Duration::from_millis(200)..=Duration::from_hours(1);
        require(leases.contains(&self.lease()), "lease", "from 200 ms to an hour")
    }

    /// The settings for a node that `listens` there with that cookie, if it has a name.
    pub(super) fn settings(&self, listens: Option<(SocketAddr, &Cookie)>) -> EntitySettings {
        let location = match (self.store.clone(), listens) {
            (Some(named), _) => named.map_err(|error| error.to_string()),
            (None, Some((address, cookie))) if address.ip().to_canonical().is_loopback() => {
                Location::default_for(&cookie.fingerprint()).map_err(|error| error.to_string())
            }
            (None, Some((address, _))) => Err(format!(
                "this node listens on {address}, so its entities need a store that all hosts share: \
                 set `store` to a postgres:// URL, or to sqlite:PATH if every node is on this host"
            )),
            (None, None) => Err(
                "a node without a name has no store for entities: set `store`, as in sqlite:app.db"
                    .into(),
            ),
        };
        let now =
            || SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |it| it.as_millis() as i64);
        EntitySettings {
            store: location.map(|location| location.open()),
            lease: self.lease(),
            draw: Arc::new(|| {
                getrandom::u64().expect("the operating system has a source of random bytes") as i64
            }),
            clock: Arc::new(now),
        }
    }
}
