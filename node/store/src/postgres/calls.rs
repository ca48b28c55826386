//! The store's operations, as calls of the schema's procedures.
//!
//! A request's write and its read are sent together. The server runs them in that order.

use std::collections::BTreeMap;

use futures_util::future::try_join;
use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use super::connection::{self, Connection};
use crate::Fault;
use crate::database::{Failure, Schema, join_kinds, key_from, split_kinds, sql_limit};
use crate::records::*;

pub(super) struct Session<'a> {
    pub(super) connection: &'a Connection,
    pub(super) schema: &'a Schema,
}

impl Session<'_> {
    pub(super) async fn update(
        &self,
        changes: &[Change],
        known: Option<u64>,
    ) -> Result<Table, Failure> {
        let ((), table) = try_join(self.change(changes), self.table(known)).await?;
        Ok(table)
    }

    pub(super) async fn exchange(&self, batch: &Batch) -> Result<Outcome, Failure> {
        Ok(match try_join(self.write(batch), self.read(batch)).await? {
            (Some(writes), reads) => Outcome { writes, reads },
            (None, _) => Outcome::refused(batch),
        })
    }

    pub(super) async fn due(
        &self,
        lease: LeaseId,
        kind: &str,
        until: Millis,
        limit: usize,
    ) -> Result<Vec<Due>, Failure> {
        let limit = sql_limit(limit);
        let arguments: [Argument; _] =
            [(&lease, Type::INT8), (&kind, Type::TEXT), (&until, Type::INT8), (&limit, Type::INT8)];
        let rows = self.call("SELECT * FROM trapline_due", &arguments).await?;
        rows.iter()
            .map(|row| Ok(Due { key: key_from(row.try_get("entity")?)?, at: row.try_get("at")? }))
            .collect()
    }

    async fn change(&self, changes: &[Change]) -> Result<(), Failure> {
        if changes.is_empty() {
            return Ok(());
        }
        let rows = column(changes, ChangeRow::from);
        let arguments: [Argument; _] = [
            (&column(&rows, |row| row.verb), Type::TEXT_ARRAY),
            (&column(&rows, |row| row.name), Type::TEXT_ARRAY),
            (&column(&rows, |row| row.id), Type::INT8_ARRAY),
            (&column(&rows, |row| row.count), Type::INT8_ARRAY),
            (&column(&rows, |row| row.number), Type::INT8_ARRAY),
            (&column(&rows, |row| row.leaving), Type::BOOL_ARRAY),
            (&column(&rows, |row| join_kinds(row.kinds)), Type::BYTEA_ARRAY),
        ];
        self.call("CALL trapline_update", &arguments).await.map(drop)
    }

    async fn table(&self, known: Option<u64>) -> Result<Table, Failure> {
        let (mut leases, mut shards, mut generation) = (Vec::new(), Vec::new(), 0);
        for row in self
            .call("SELECT * FROM trapline_table", &[(&known.map(u64::cast_signed), Type::INT8)])
            .await?
        {
            match row.try_get("part")? {
                "lease" => leases.push(Lease {
                    id: row.try_get("id")?,
                    node: row.try_get("name")?,
                    beat: row.try_get("count")?,
                    duration_ms: row.try_get("number")?,
                    leaving: row.try_get("leaving")?,
                    kinds: split_kinds(row.try_get("kinds")?),
                }),
                "shard" => shards.push(Shard {
                    kind: row.try_get("name")?,
                    number: u16::try_from(row.try_get::<_, i64>("number")?).map_err(|_| {
                        Failure::new(Fault::Other, "a number in trapline_shards is out of range")
                    })?,
                    owner: row.try_get("id")?,
                    epoch: row.try_get("count")?,
                }),
                _ => generation = row.try_get::<_, i64>("count")?.cast_unsigned(),
            }
        }
        leases.sort_by_key(|lease| lease.id);
        shards.sort_by(|a, b| (&a.kind, a.number).cmp(&(&b.kind, b.number)));
        let shards = (known != Some(generation)).then_some(shards);
        Ok(Table { store: self.connection.header.id, leases, generation, shards })
    }

    /// Gives `None` if the batch is refused.
    async fn write(&self, batch: &Batch) -> Result<Option<Vec<Result<(), Fenced>>>, Failure> {
        let Batch { lease, sequence, writes, forget_before, .. } = batch;
        if !batch.changes_store() {
            return Ok(Some(vec![Err(Fenced); writes.len()]));
        }
        // One statement can't write a row twice, so only the last answer of an id is sent.
        let mut answers = BTreeMap::new();
        for (write, number) in writes.iter().zip(1i64..) {
            answers.extend(
                write.answers.iter().map(|answer| ((number, answer.call.as_bytes()), answer)),
            );
        }
        let arguments: [Argument; _] = [
            (lease, Type::INT8),
            (sequence, Type::INT8),
            (forget_before, Type::INT8),
            (&sql_limit(FORGET_LIMIT), Type::INT8),
            (&column(writes, |write| &*write.claim.kind), Type::TEXT_ARRAY),
            (&column(writes, |write| i32::from(write.claim.shard)), Type::INT4_ARRAY),
            (&column(writes, |write| write.claim.epoch), Type::INT8_ARRAY),
            (&column(writes, |write| write.claim.key.as_bytes()), Type::BYTEA_ARRAY),
            (&column(writes, |write| write.due), Type::INT8_ARRAY),
            (&column(writes, |write| write.state.as_deref()), Type::BYTEA_ARRAY),
            (&column(answers.keys(), |(number, _)| *number), Type::INT8_ARRAY),
            (&column(answers.keys(), |(_, call)| *call), Type::BYTEA_ARRAY),
            (&column(answers.values(), |answer| answer.expires), Type::INT8_ARRAY),
            (&column(answers.values(), |answer| &answer.reply), Type::BYTEA_ARRAY),
        ];
        let rows = self.call("CALL trapline_write", &arguments).await?;
        let applied: Option<Vec<bool>> =
            rows.first().map(|row| row.try_get("applied")).transpose()?.flatten();
        Ok(applied.map(|applied| column(applied, |is_held| is_held.then_some(()).ok_or(Fenced))))
    }

    async fn read(&self, batch: &Batch) -> Result<Vec<Result<Option<Vec<u8>>, Fenced>>, Failure> {
        let Batch { lease, reads, .. } = batch;
        if reads.is_empty() && batch.changes_store() {
            return Ok(Vec::new());
        }
        let arguments: [Argument; _] = [
            (lease, Type::INT8),
            (&column(reads, |read| &*read.claim.kind), Type::TEXT_ARRAY),
            (&column(reads, |read| i32::from(read.claim.shard)), Type::INT4_ARRAY),
            (&column(reads, |read| read.claim.epoch), Type::INT8_ARRAY),
            (&column(reads, |read| read.claim.key.as_bytes()), Type::BYTEA_ARRAY),
            (&column(reads, |read| read.call.as_deref().map(str::as_bytes)), Type::BYTEA_ARRAY),
        ];
        let rows = self.call("SELECT * FROM trapline_read", &arguments).await?;
        let parse = |row: Row| {
            Ok(if row.try_get("is_held")? { Ok(row.try_get("bytes")?) } else { Err(Fenced) })
        };
        rows.into_iter().map(parse).collect()
    }

    /// Calls a routine with the store's id and version, and then `arguments`. The request is sent
    /// when this is first polled.
    async fn call(&self, routine: &str, arguments: &[Argument<'_>]) -> Result<Vec<Row>, Failure> {
        let Connection { client, header, .. } = self.connection;
        let known: [Argument; _] = [(&header.id, Type::INT8), (&header.version, Type::INT4)];
        let arguments = [&known, arguments].concat();
        let places = column(1..=arguments.len(), |number| format!("${number}")).join(", ");
        match client.query_typed(&format!("{routine}({places})"), &arguments).await {
            // The classes of a wrong state and of unknown names. A later schema may lack the routine.
            Err(error)
                if error.code().is_some_and(|code| {
                    code.code() == "55000" || code.code().starts_with("42")
                }) =>
            {
                self.schema.check(connection::header(client).await?)?;
                Err(error.into())
            }
            rows => Ok(rows?),
        }
    }
}

type Argument<'a> = (&'a (dyn ToSql + Sync), Type);

fn column<R, T>(rows: impl IntoIterator<Item = R>, field: impl Fn(R) -> T) -> Vec<T> {
    rows.into_iter().map(field).collect()
}

/// A [`Change`], as `trapline_update` takes it.
#[derive(Default)]
struct ChangeRow<'a> {
    verb: &'a str,
    name: &'a str,
    id: Option<LeaseId>,
    count: i64,
    number: i64,
    leaving: bool,
    kinds: &'a [String],
}

impl<'a> From<&'a Change> for ChangeRow<'a> {
    fn from(change: &'a Change) -> Self {
        let of_lease =
            |verb, &Lease { id, ref node, beat, duration_ms, leaving, ref kinds }: &'a Lease| {
                Self {
                    verb,
                    name: node,
                    id: Some(id),
                    count: beat,
                    number: duration_ms,
                    leaving,
                    kinds,
                }
            };
        let rest = Self::default();
        match *change {
            Change::Declare { ref kind, shards } => {
                Self { verb: "declare", name: kind, number: shards.into(), ..rest }
            }
            Change::Join(ref lease) => of_lease("join", lease),
            Change::Renew(ref lease) => of_lease("renew", lease),
            Change::Evict { lease, beat } => {
                Self { verb: "evict", id: Some(lease), count: beat, ..rest }
            }
            Change::Assign { ref kind, shard, epoch, to } => Self {
                verb: "assign",
                name: kind,
                id: to,
                count: epoch,
                number: shard.into(),
                ..rest
            },
        }
    }
}
