//! A store in an SQLite file, which any number of nodes on one host share.

mod connection;
mod error;
mod queue;
mod statements;

use std::path::{self, Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::{fmt, thread};

use etcetera::BaseStrategy;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use self::connection::{Connection, Database};
use self::queue::Priority;
use crate::database::{Failure, Schema, expand_home, key_from};
use crate::records::*;
use crate::{Fault, LocationError, Store, StoreError};

pub(crate) const MIGRATIONS: &[&str] = &[include_str!("1.sql")];

pub(crate) fn default_path(cluster: &str) -> Result<PathBuf, LocationError> {
    let folders = etcetera::choose_base_strategy().map_err(|_| {
        LocationError::new("there is no home directory to keep a store in; name one with --store")
    })?;
    Ok(folders.data_dir().join("trapline").join(format!("{cluster}.sqlite")))
}

/// Refuses the forms that other programs give a meaning, and that would make an odd file here.
pub(crate) fn parse_path(path: &str) -> Result<PathBuf, LocationError> {
    let problem = match path {
        "" => "sqlite: needs a path, as in sqlite:data/store.sqlite",
        ":memory:" => "a store in SQLite is a file, as in sqlite:data/store.sqlite",
        _ if path.starts_with("//") || path.contains("://") => {
            "sqlite: takes a path and no URL, as in sqlite:store.sqlite or sqlite:/var/lib/store.sqlite"
        }
        _ if path.contains('?') => {
            "sqlite: takes a path with no options; leave out the `?` and what follows"
        }
        _ => return expand_home(path),
    };
    Err(LocationError::new(problem))
}

pub(crate) struct Sqlite {
    database: Arc<Database>,
    /// Updates have a thread of their own, so that a renewal waits for at most the batch under way.
    updates: Worker,
    batches: Worker,
}

impl Sqlite {
    pub(crate) fn new(path: &Path, migrations: &'static [&'static str]) -> Self {
        // The working directory may change later. If it is gone already, opening the file says so.
        let path = path::absolute(path).unwrap_or_else(|_| path.into());
        let database = Arc::new(Database::new(path, Schema::new(migrations)));
        Self { database, updates: Worker::default(), batches: Worker::default() }
    }

    async fn run<T: Send + 'static>(
        &self,
        worker: &Worker,
        request: impl FnOnce(&Connection) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, answer) = oneshot::channel();
        let database = self.database.clone();
        let job = move |slot: &mut Option<Connection>| {
            if reply.is_closed() {
                return;
            }
            let connection = match slot {
                Some(connection) => Ok(connection),
                None => Connection::open(database).map(|connection| slot.insert(connection)),
            };
            _ = reply.send(connection.and_then(|connection| request(connection)));
        };
        worker.submit(Box::new(job)).map_err(|failure| failure.of(self))?;
        let answer = answer
            .await
            .unwrap_or_else(|_| Err(Failure::new(Fault::Other, "its thread has ended")));
        answer.map_err(|failure| failure.of(self))
    }
}

impl fmt::Display for Sqlite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sqlite:{}", self.database.path.display())
    }
}

impl Store for Sqlite {
    fn update<'a>(
        &'a self,
        changes: &'a [Change],
        known: Option<u64>,
    ) -> BoxFuture<'a, Result<Table, StoreError>> {
        let changes = changes.to_vec();
        Box::pin(self.run(&self.updates, move |connection| {
            if !changes.is_empty() {
                connection.write(Priority::High, |sql| {
                    changes.iter().try_for_each(|c| statements::change(sql, c))
                })?;
            }
            connection.read(|sql| statements::table(sql, known))
        }))
    }

    fn exchange<'a>(&'a self, batch: &'a Batch) -> BoxFuture<'a, Result<Outcome, StoreError>> {
        let batch = batch.clone();
        Box::pin(self.run(&self.batches, move |connection| {
            let writes = match batch.changes_store() {
                true => connection.write(Priority::Normal, |sql| statements::write(sql, &batch))?,
                false => Some(vec![Err(Fenced); batch.writes.len()]),
            };
            let Some(writes) = writes else { return Ok(Outcome::refused(&batch)) };
            Ok(Outcome { writes, reads: connection.read(|sql| statements::read(sql, &batch))? })
        }))
    }

    fn due<'a>(
        &'a self,
        lease: LeaseId,
        kind: &'a str,
        until: Millis,
        limit: usize,
    ) -> BoxFuture<'a, Result<Vec<Due>, StoreError>> {
        let kind = kind.to_owned();
        Box::pin(self.run(&self.batches, move |connection| {
            let due = connection.read(|sql| statements::due(sql, lease, &kind, until, limit))?;
            due.into_iter().map(|(key, at)| Ok(Due { key: key_from(key)?, at })).collect()
        }))
    }
}

type Job = Box<dyn FnOnce(&mut Option<Connection>) + Send>;

/// A thread with a connection. It starts with its first job, and ends after the store is dropped.
#[derive(Default)]
struct Worker(Mutex<Option<mpsc::Sender<Job>>>);

impl Worker {
    fn submit(&self, job: Job) -> Result<(), Failure> {
        let mut slot = self.0.lock();
        let sender = match &mut *slot {
            Some(sender) => sender,
            None => {
                let (sender, jobs) = mpsc::channel::<Job>();
                let work = move || {
                    let mut connection = None;
                    jobs.into_iter().for_each(|job| job(&mut connection));
                };
                (thread::Builder::new().name("trapline-sqlite".into()).spawn(work)).map_err(
                    |error| {
                        Failure::new(Fault::Other, format_args!("cannot start its thread: {error}"))
                    },
                )?;
                slot.insert(sender)
            }
        };
        // A job that can't be sent is dropped, which its caller notices.
        _ = sender.send(job);
        Ok(())
    }
}
