//! Following a DNS name's addresses as they come and go.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::reconnect::WARN_EVERY;
use super::{News, Scout};

/// The system's resolver doesn't tell a record's lifetime, so this is fixed.
const LOOK_UP_EVERY: Duration = Duration::from_secs(5);

/// Reports the addresses of `name` until the node begins to stop. While it can't be looked up its last
/// answer stands, since an outage of DNS looks just like a name without addresses.
pub(super) async fn watch(scout: Scout, name: String) {
    let mut next_warning = Instant::now();
    while !scout.node.is_stopping() {
        match scout.discovery.resolve(&name).await {
            Ok(found) => drop(scout.reports.send(News::Addresses(name.clone(), found)).await),
            Err(error) if Instant::now() >= next_warning => {
                next_warning = Instant::now() + WARN_EVERY;
                tracing::warn!(seed = name, %error, "cannot look up a seed, and will try again");
            }
            Err(_) => {}
        }
        sleep(LOOK_UP_EVERY).await;
    }
}
