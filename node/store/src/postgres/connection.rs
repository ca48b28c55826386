//! Connecting to the server, and migrating its database.

use std::sync::Arc;

use deadpool::managed::{Manager, Metrics, RecycleError, RecycleResult};
use tokio_postgres::Client;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::{Url, error};
use crate::Fault;
use crate::database::{Failure, Header, Schema};

/// The advisory lock of migrations, which works before there is any table to lock.
const MIGRATION_LOCK: i64 = i64::from_be_bytes(*b"trapline");

#[derive(Clone)]
pub(super) struct Server {
    pub(super) url: Url,
    pub(super) schema: Arc<Schema>,
}

pub(super) struct Connection {
    pub(super) client: Client,
    /// What the database was when this connected, and must be for each request.
    pub(super) header: Header,
    /// Left to itself, the driver would wait for the answers to requests that were given up.
    _driver: AbortOnDropHandle<Result<(), tokio_postgres::Error>>,
}

impl Manager for Server {
    type Type = Connection;
    type Error = Failure;

    async fn create(&self) -> Result<Connection, Failure> {
        // The files are read each time, so a renewed certificate needs no restart.
        let settings = self.url.tls.clone();
        let tls = tokio::task::spawn_blocking(move || settings.load()).await;
        let tls = MakeRustlsConnect::new(tls.map_err(|error| Failure::new(Fault::Other, error))??);
        let (client, driver) = match self.url.config.connect(tls.clone()).await {
            Err(error) if error::is_tls(&error) && self.url.tls.is_optional() => {
                let plain = self.url.config.clone().ssl_mode(SslMode::Disable).connect(tls).await;
                plain.map_err(Failure::from).map_err(|Failure { fault, detail }| {
                    Failure::new(
                        fault,
                        format_args!("{}; and without TLS: {detail}", Failure::from(error)),
                    )
                })?
            }
            connected => connected?,
        };
        let _driver = AbortOnDropHandle::new(tokio::spawn(driver));

        // A database that was emptied under this node is left empty.
        let may_migrate = !self.schema.is_in_use();
        let mut found = header(&client).await?;
        while may_migrate && let Some(migration) = self.schema.migration(found)? {
            let from = found.map_or(0, |header| header.version);
            client
                .batch_execute(&migration_script(&migration, from, self.schema.version()))
                .await?;
            found = Some(header(&client).await?.ok_or_else(Failure::replaced)?);
        }
        Ok(Connection { client, header: self.schema.check(found)?, _driver })
    }

    async fn recycle(&self, connection: &mut Connection, _: &Metrics) -> RecycleResult<Failure> {
        if connection.client.is_closed() { Err(RecycleError::message("closed")) } else { Ok(()) }
    }
}

pub(super) async fn header(client: &Client) -> Result<Option<Header>, Failure> {
    // The statements of one message share a transaction, and the setting ends with it.
    let select = "SET LOCAL lock_timeout = '1s'; SELECT id, version FROM trapline_store";
    let messages = match client.simple_query(select).await {
        Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => return Ok(None),
        messages => messages?,
    };
    Ok(messages.iter().find_map(|message| match message {
        tokio_postgres::SimpleQueryMessage::Row(row) => {
            Some(Header { id: row.get(0)?.parse().ok()?, version: row.get(1)?.parse().ok()? })
        }
        _ => None,
    }))
}

/// Migrates unless another node was first. It is one message, which the server sees through to its
/// commit whatever becomes of this node.
fn migration_script(migration: &str, from: i32, to: i32) -> String {
    let id = fastrand::i64(..);
    format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED;
         SET LOCAL lock_timeout = '2s';
         SET LOCAL synchronous_commit = on;
         SELECT pg_advisory_xact_lock({MIGRATION_LOCK});
         CREATE TABLE IF NOT EXISTS trapline_store (id bigint NOT NULL, version integer NOT NULL);
         LOCK TABLE trapline_store;
         INSERT INTO trapline_store SELECT {id}, 0 WHERE NOT EXISTS (SELECT FROM trapline_store);
         DO $migration$ BEGIN
             IF (SELECT version FROM trapline_store) = {from} THEN
                 {migration}
                 UPDATE trapline_store SET version = {to};
             END IF;
         END $migration$;
         COMMIT"
    )
}
