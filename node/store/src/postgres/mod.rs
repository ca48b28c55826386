//! A store in PostgreSQL, for nodes on many hosts.
//!
//! The logic is in the procedures of `1.sql`, so a request is one round trip and a node holds no
//! lock in the server.

mod calls;
mod connection;
mod error;
mod tls;
mod url;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use deadpool::managed::{Object, Pool, PoolError};
use futures_util::future::{BoxFuture, poll_immediate};
use scopeguard::ScopeGuard;
use tokio::time::timeout;

use self::calls::Session;
use self::connection::Server;
pub(crate) use self::url::Url;
use crate::database::{Failure, Schema};
use crate::records::*;
use crate::{Fault, Store, StoreError};

pub(crate) const MIGRATIONS: &[&str] = &[include_str!("1.sql")];

/// Short enough that a renewal can be sent again, on a new connection, within its lease.
const UPDATE_TIMEOUT: Duration = Duration::from_secs(2);
const BATCH_TIMEOUT: Duration = Duration::from_secs(5);
/// A batch gets a second more for each time that it writes this many bytes.
const BYTES_A_SECOND: usize = 4 << 20;
/// How often a timeout doubles, at most.
const MOST_DOUBLINGS: u32 = 5;

pub(crate) struct Postgres {
    /// Updates have connections of their own, so that a renewal never waits for one.
    updates: Pool<Server>,
    batches: Pool<Server>,
    /// How many batches in a row have timed out. Each doubles the next one's time, since the size
    /// of what a batch reads is not known beforehand.
    timeouts: AtomicU32,
}

impl Postgres {
    pub(crate) fn new(url: &Url, migrations: &'static [&'static str]) -> Self {
        let server = Server { url: url.clone(), schema: Arc::new(Schema::new(migrations)) };
        let pool = || {
            Pool::builder(server.clone())
                .max_size(4)
                .build()
                .expect("only a pool with timeouts can fail")
        };
        Self { updates: pool(), batches: pool(), timeouts: AtomicU32::new(0) }
    }

    /// Runs `request` on a connection of `pool`. That goes back only after a success: any other may
    /// be a black hole, or lead to a server that is no longer the primary.
    async fn run<T>(
        &self,
        pool: &Pool<Server>,
        request: impl AsyncFnOnce(Session<'_>) -> Result<T, Failure>,
    ) -> Result<T, StoreError> {
        let server = pool.manager();
        let result = async {
            let connection = connect(pool.clone()).await?;
            let connection =
                scopeguard::guard(connection, |connection| drop(Object::take(connection)));
            let result =
                request(Session { connection: &connection, schema: &server.schema }).await?;
            drop(ScopeGuard::into_inner(connection));
            Ok::<_, Failure>(result)
        };
        result.await.map_err(|failure| {
            // The idle connections would each take a timeout to show the same.
            if failure.fault == Fault::Unreachable {
                self.updates.retain(|_, _| false);
                self.batches.retain(|_, _| false);
            }
            failure.of(self)
        })
    }
}

/// Takes a connection, or makes one. That goes on if the request is given up, or else a first host that is
/// silent would keep every short request from the second.
async fn connect(pool: Pool<Server>) -> Result<Object<Server>, Failure> {
    let limit = pool.manager().url.connect_timeout();
    let mut taking = Box::pin(async move { within(limit, pool.get()).await });
    let taken = match poll_immediate(&mut taking).await {
        Some(idle) => idle,
        None => tokio::spawn(taking).await.map_err(|error| Failure::new(Fault::Other, error))?,
    };
    taken?.map_err(|error| match error {
        PoolError::Backend(failure) => failure,
        other => Failure::new(Fault::Other, other),
    })
}

async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, Failure> {
    timeout(limit, work)
        .await
        .map_err(|_| Failure::new(Fault::Unreachable, format_args!("no answer in {limit:?}")))
}

impl fmt::Display for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.updates.manager().url.fmt(f)
    }
}

impl Store for Postgres {
    fn update<'a>(
        &'a self,
        changes: &'a [Change],
        known: Option<u64>,
    ) -> BoxFuture<'a, Result<Table, StoreError>> {
        Box::pin(self.run(&self.updates, async move |session| {
            within(UPDATE_TIMEOUT, session.update(changes, known)).await?
        }))
    }

    fn exchange<'a>(&'a self, batch: &'a Batch) -> BoxFuture<'a, Result<Outcome, StoreError>> {
        Box::pin(self.run(&self.batches, async move |session| {
            let replies =
                batch.writes.iter().flat_map(|write| &write.answers).map(|answer| &answer.reply);
            let bytes: usize = batch
                .writes
                .iter()
                .flat_map(|write| &write.state)
                .chain(replies)
                .map(Vec::len)
                .sum();
            let timeouts = self.timeouts.load(Relaxed);
            let limit = (BATCH_TIMEOUT + Duration::from_secs((bytes / BYTES_A_SECOND) as u64))
                * (1 << timeouts);
            let answer = within(limit, session.exchange(batch)).await;
            self.timeouts
                .store(if answer.is_ok() { 0 } else { MOST_DOUBLINGS.min(timeouts + 1) }, Relaxed);
            answer?
        }))
    }

    fn due<'a>(
        &'a self,
        lease: LeaseId,
        kind: &'a str,
        until: Millis,
        limit: usize,
    ) -> BoxFuture<'a, Result<Vec<Due>, StoreError>> {
        Box::pin(self.run(&self.batches, async move |session| {
            within(BATCH_TIMEOUT, session.due(lease, kind, until, limit)).await?
        }))
    }
}
