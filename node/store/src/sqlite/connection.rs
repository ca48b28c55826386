//! Opening the file, and transactions on it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::{OpenFlags, OptionalExtension, Transaction, TransactionBehavior};

use super::error;
use super::queue::{Priority, Queue, Ticket};
use crate::Fault;
use crate::database::{Failure, Header, Schema};

/// How long a request waits for a lock.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_micros(500);

/// The size limit shrinks a log that grew while a stopped reader kept it from being reused.
const SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA journal_size_limit = 67108864;
    PRAGMA cache_size = -16384;";

/// What a store's connections share.
pub(super) struct Database {
    pub(super) path: PathBuf,
    schema: Schema,
    /// The file, its log and the log's index, as the first connection found them. That one stays
    /// open, so nobody removes them by right, and no other file gets their inodes.
    files: OnceLock<[Inode; 3]>,
}

impl Database {
    pub(super) fn new(path: PathBuf, schema: Schema) -> Self {
        Self { path, schema, files: OnceLock::new() }
    }

    /// SQLite goes on writing to a file that has lost its name, and would call that a commit.
    fn check_files(&self) -> Result<(), Failure> {
        self.files.get().into_iter().flatten().try_for_each(Inode::check)
    }
}

/// A path, and the file that it led to.
struct Inode {
    path: PathBuf,
    id: (u64, u64),
}

impl Inode {
    fn at(path: PathBuf) -> Result<Self, Failure> {
        match fs::metadata(&path) {
            Ok(file) => Ok(Self { path, id: (file.dev(), file.ino()) }),
            Err(error) => Err(error::of_file(&path, error)),
        }
    }

    fn check(&self) -> Result<(), Failure> {
        match fs::metadata(&self.path) {
            Ok(file) if (file.dev(), file.ino()) == self.id => Ok(()),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(error::of_file(&self.path, error))
            }
            _ => Err(Failure::replaced()),
        }
    }
}

pub(super) struct Connection {
    sql: rusqlite::Connection,
    queue: Queue,
    database: Arc<Database>,
}

impl Connection {
    pub(super) fn open(database: Arc<Database>) -> Result<Self, Failure> {
        database.check_files()?;
        let path = &database.path;
        let real_path = create(path)
            .and_then(|()| path.canonicalize())
            .map_err(|error| error::of_file(path, error))?;
        let beside = |suffix| with_suffix(&real_path, suffix);
        let file = Inode::at(path.clone())?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let sql = rusqlite::Connection::open_with_flags(&real_path, flags)
            .and_then(|sql| sql.busy_timeout(Duration::ZERO).map(|()| sql))
            .map_err(|error| Failure::new(Fault::Other, error))?;
        let explain = |error| error::of_sql(&sql, error);

        // SQLite settles for reading if it must, and such a connection never learns better.
        if sql.is_readonly(rusqlite::MAIN_DB).map_err(explain)? {
            return Err(Failure::new(
                Fault::ReadOnly,
                "check the file's owner and mode, and how its disk is mounted",
            ));
        }
        // Nothing is changed before the version is known.
        let needs_migration =
            database.schema.migration(poll(|| header(&sql).map_err(explain))?)?.is_some();
        poll(|| sql.execute_batch(SETTINGS).map_err(explain))?;

        let queue = open_queue(path, &beside("-queue"))
            .map_err(|error| error::of_file(&beside("-queue"), error))?;
        let connection = Self { sql, queue, database };
        if needs_migration {
            connection.migrate()?;
        }
        // This opens the log, if nothing else has.
        connection.read(|_| Ok(()))?;
        let files = [file, Inode::at(beside("-wal"))?, Inode::at(beside("-shm"))?];
        connection.database.files.get_or_init(|| files);
        Ok(connection)
    }

    fn migrate(&self) -> Result<(), Failure> {
        let transaction = self.lock(Priority::High)?;
        let found = self.check(header(&transaction))?;
        let Some(migration) = self.database.schema.migration(found)? else { return Ok(()) };
        let id = found.map_or_else(|| fastrand::i64(..), |header| header.id);
        let script = format!(
            "CREATE TABLE IF NOT EXISTS trapline_store (id INTEGER NOT NULL, version INTEGER NOT NULL) STRICT;
             {migration}
             DELETE FROM trapline_store;
             INSERT INTO trapline_store VALUES ({id}, {});",
            self.database.schema.version(),
        );
        self.check(transaction.execute_batch(&script))?;
        self.check(transaction.commit())
    }

    /// Runs `work` on one snapshot, without the write lock.
    pub(super) fn read<T>(
        &self,
        work: impl Fn(&rusqlite::Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Failure> {
        self.database.check_files()?;
        poll(|| {
            self.finish(
                self.check(Transaction::new_unchecked(&self.sql, TransactionBehavior::Deferred))?,
                &work,
            )
        })
    }

    /// Runs `work` under the write lock, and commits it durably.
    pub(super) fn write<T>(
        &self,
        priority: Priority,
        work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Failure> {
        self.database.check_files()?;
        let result = self.finish(self.lock(priority)?, work)?;
        self.database.check_files().map(|()| result)
    }

    fn lock(&self, priority: Priority) -> Result<Transaction<'_>, Failure> {
        let ticket = Ticket::new(priority);
        let locked = poll(|| {
            if !self.queue.is_turn_of(ticket) {
                return Err(error::locked());
            }
            let begun = Transaction::new_unchecked(&self.sql, TransactionBehavior::Immediate);
            self.check(begun).inspect_err(|_| self.queue.wait(ticket))
        });
        self.queue.leave(ticket);
        locked
    }

    fn finish<T>(
        &self,
        transaction: Transaction<'_>,
        work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Failure> {
        self.database.schema.check(self.check(header(&transaction))?)?;
        let result = self.check(work(&transaction))?;
        self.check(transaction.commit()).map(|()| result)
    }

    fn check<T>(&self, result: rusqlite::Result<T>) -> Result<T, Failure> {
        result.map_err(|error| error::of_sql(&self.sql, error))
    }
}

/// Repeats `attempt` while it finds the store locked, up to the timeout.
fn poll<T>(attempt: impl Fn() -> Result<T, Failure>) -> Result<T, Failure> {
    let deadline = Instant::now() + LOCK_TIMEOUT;
    loop {
        match attempt() {
            Err(failure) if failure.fault == Fault::Locked && Instant::now() < deadline => {
                thread::sleep(POLL_INTERVAL);
            }
            result => return result,
        }
    }
}

fn header(sql: &rusqlite::Connection) -> rusqlite::Result<Option<Header>> {
    if !sql
        .prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = 'trapline_store'")?
        .exists([])?
    {
        return Ok(None);
    }
    let mut select = sql.prepare_cached("SELECT id, version FROM trapline_store")?;
    select.query_row([], |row| Ok(Header { id: row.get(0)?, version: row.get(1)? })).optional()
}

/// Makes the file and its folders for their owner alone, if they are missing. SQLite gives the log
/// the file's mode.
fn create(path: &Path) -> io::Result<()> {
    // Closing any descriptor of a file drops all of the process's locks on it. So no other thread
    // may go on to lock the new file before it is closed.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = CREATING.lock();
    // SQLite would delete that log, with the latest commits of a file that was only moved.
    if with_suffix(path, "-wal").exists() && !path.exists() {
        return Err(io::Error::other(
            "it is gone, but its log is not; put it back, or delete its -wal and -shm too",
        ));
    }
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    match File::options().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ if path.is_dir() => Err(ErrorKind::IsADirectory.into()),
        _ => Ok(()),
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Whoever may write the database may write its queue, whichever of them comes first.
fn open_queue(database: &Path, path: &Path) -> io::Result<Queue> {
    let database = fs::metadata(database)?;
    let mut options = File::options();
    match options.read(true).write(true).clone().create_new(true).mode(0o600).open(path) {
        Ok(file) => {
            // Only root may give a file away, and only root needs to.
            _ = std::os::unix::fs::fchown(&file, Some(database.uid()), Some(database.gid()));
            file.set_permissions(database.permissions()).map(|()| Queue(file))
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => options.open(path).map(Queue),
        Err(error) => Err(error),
    }
}
