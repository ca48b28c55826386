//! What the stores in SQLite and in PostgreSQL have in common.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::{Batch, Fault, LocationError, StoreError};

/// A [`StoreError`] that doesn't name its store yet.
#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub(crate) struct Failure {
    pub(crate) fault: Fault,
    pub(crate) detail: String,
}

impl Failure {
    pub(crate) fn new(fault: Fault, detail: impl Display) -> Self {
        Self { fault, detail: detail.to_string() }
    }

    /// The store is no longer the one that this node has used. Going on would serve lost state as
    /// if it had never been written.
    pub(crate) fn replaced() -> Self {
        Self::new(
            Fault::Other,
            "it was deleted or replaced while in use; put it back, or restart the node",
        )
    }

    pub(crate) fn of(self, store: &impl Display) -> StoreError {
        StoreError { store: store.to_string(), fault: self.fault, detail: self.detail }
    }
}

/// The row of `trapline_store`, a table that every version of the schema has.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub(crate) id: i64,
    pub(crate) version: i32,
}

/// What a node expects of its database.
pub(crate) struct Schema {
    /// Version `n` is what the first `n` of these make. One that has been released never changes.
    migrations: &'static [&'static str],
    /// The id of the store, from its first use on.
    id: OnceLock<i64>,
}

impl Schema {
    pub(crate) fn new(migrations: &'static [&'static str]) -> Self {
        Self { migrations, id: OnceLock::new() }
    }

    #[cfg(feature = "postgres")]
    pub(crate) fn is_in_use(&self) -> bool {
        self.id.get().is_some()
    }

    pub(crate) fn version(&self) -> i32 {
        self.migrations.len() as i32
    }

    /// The script that brings a database up to date, unless it is. One without a header is empty.
    pub(crate) fn migration(&self, found: Option<Header>) -> Result<Option<String>, Failure> {
        let version = found.map_or(0, |header| header.version);
        if version > self.version() {
            let known = self.version();
            let detail = format!(
                "it has version {version}, and this node knows up to {known}; upgrade the node"
            );
            return Err(Failure::new(Fault::Newer, detail));
        }
        Ok((version < self.version())
            .then(|| self.migrations[version.max(0) as usize..].join("\n")))
    }

    /// Fails unless a database that has been opened is still the same, and up to date.
    pub(crate) fn check(&self, found: Option<Header>) -> Result<Header, Failure> {
        let is_current = self.migration(found)?.is_none();
        found
            .filter(|header| is_current && *self.id.get_or_init(|| header.id) == header.id)
            .ok_or_else(Failure::replaced)
    }
}

impl Batch {
    /// Whether it needs a transaction that writes.
    pub(crate) fn changes_store(&self) -> bool {
        self.sequence.is_some() || self.forget_before.is_some()
    }
}

/// A lease's kinds as one value. No kind holds a NUL.
pub(crate) fn join_kinds(kinds: &[String]) -> Vec<u8> {
    kinds.iter().flat_map(|kind| kind.bytes().chain([0])).collect()
}

pub(crate) fn split_kinds(joined: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(joined).split_terminator('\0').map(String::from).collect()
}

pub(crate) fn key_from(bytes: Vec<u8>) -> Result<String, Failure> {
    String::from_utf8(bytes)
        .map_err(|_| Failure::new(Fault::Other, "a key in trapline_entities is not UTF-8"))
}

/// A limit as SQL takes it.
pub(crate) fn sql_limit(limit: usize) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}

/// A path in a location, where no shell would have expanded `~/`.
pub(crate) fn expand_home(path: &str) -> Result<PathBuf, LocationError> {
    let Some(rest) = path.strip_prefix("~/") else { return Ok(path.into()) };
    Ok(std::env::home_dir()
        .ok_or(LocationError::new("there is no home directory for `~/` to stand for"))?
        .join(rest))
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use futures_util::future::join_all;

    use super::*;
    use crate::postgres::{self, Postgres, Url};
    use crate::sqlite::{self, Sqlite};
    use crate::testing::PostgresServer;
    use crate::{Change, Store};

    /// Shows if it runs twice.
    const NEXT: &str = "ALTER TABLE trapline_entities ADD note text; UPDATE trapline_shards SET epoch = epoch + 10;";
    const BROKEN: &str = "DELETE FROM trapline_shards; UPDATE nowhere SET nothing = 1;";

    type Lists = LazyLock<[Vec<&'static str>; 3]>;

    fn lists(released: &[&'static str]) -> [Vec<&'static str>; 3] {
        [&[][..], &[NEXT], &[NEXT, BROKEN]].map(|more| [released, more].concat())
    }

    async fn migrates<S: Store>(
        lists: &'static Lists,
        open: impl Fn(&'static [&'static str]) -> S,
    ) {
        let [released, next, broken] = &**lists;
        let old = open(released);
        let declare = |kind: &str| [Change::Declare { kind: kind.into(), shards: 1 }];
        let before = old.update(&declare("carts"), None).await.unwrap();

        let error = open(broken).update(&[], None).await.unwrap_err();
        assert!(error.detail.contains("nowhere"), "{error}");
        assert_eq!(old.update(&[], None).await.unwrap(), before);

        let nodes = [(); 4].map(|()| open(next));
        for table in join_all(nodes.iter().map(|node| node.update(&[], None))).await {
            let table = table.unwrap();
            assert_eq!((table.store, table.shards.unwrap()[0].epoch), (before.store, 10));
        }

        for old in [old, open(released)] {
            assert_eq!(old.update(&declare("users"), None).await.unwrap_err().fault, Fault::Newer);
            assert_eq!(old.exchange(&Batch::default()).await.unwrap_err().fault, Fault::Newer);
            assert_eq!(old.due(1, "carts", 0, 1).await.unwrap_err().fault, Fault::Newer);
        }
        assert_eq!(nodes[0].update(&[], None).await.unwrap().shards.unwrap().len(), 1);
    }

    #[tokio::test]
    async fn sqlite_migrates_once_and_whole_and_old_nodes_notice() {
        static LISTS: Lists = LazyLock::new(|| lists(sqlite::MIGRATIONS));
        let folder = tempfile::tempdir().unwrap();
        migrates(&LISTS, |list| Sqlite::new(&folder.path().join("store"), list)).await;
    }

    #[tokio::test]
    async fn postgres_migrates_once_and_whole_and_old_nodes_notice() {
        static LISTS: Lists = LazyLock::new(|| lists(postgres::MIGRATIONS));
        let Some(server) = PostgresServer::new() else { return };
        let url = Url::parse(&server.url(), |_| None).unwrap();
        migrates(&LISTS, |list| Postgres::new(&url, list)).await;
    }
}
