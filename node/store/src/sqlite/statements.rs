//! The store's operations in SQLite's SQL. Each runs inside a transaction.

use rusqlite::{Connection, OptionalExtension, Params, Result, Row, params};

use crate::database::{join_kinds, split_kinds, sql_limit};
use crate::records::*;

pub(super) fn change(sql: &Connection, change: &Change) -> Result<()> {
    let put = |statement, Lease { id, node, beat, duration_ms, leaving, kinds }: &Lease| {
        execute(sql, statement, (id, node, beat, duration_ms, leaving, join_kinds(kinds)))
    };
    match change {
        Change::Declare { kind, shards } => execute(
            sql,
            "WITH RECURSIVE numbers (n) AS (
                 SELECT 0 WHERE ?2 > 0 AND NOT EXISTS (SELECT 1 FROM trapline_shards WHERE kind = ?1)
                 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < ?2)
             INSERT INTO trapline_shards (kind, number) SELECT ?1, n FROM numbers",
            (kind, shards),
        ),
        Change::Join(lease) => put(
            "INSERT INTO trapline_leases (id, node, beat, duration_ms, leaving, kinds)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO NOTHING",
            lease,
        ),
        Change::Renew(lease) => put(
            "UPDATE trapline_leases SET node = ?2, beat = ?3, duration_ms = ?4, leaving = ?5, kinds = ?6
             WHERE id = ?1 AND beat < ?3",
            lease,
        ),
        Change::Evict { lease, beat } => {
            match execute(sql, "DELETE FROM trapline_leases WHERE id = ?1 AND beat <= ?2", (lease, beat))? {
                0 => Ok(0),
                _ => execute(sql, "UPDATE trapline_shards SET owner = NULL, epoch = epoch + 1 WHERE owner = ?1", [lease]),
            }
        }
        Change::Assign { kind, shard, epoch, to } => execute(
            sql,
            "UPDATE trapline_shards
             SET epoch = epoch + 1, owner = (SELECT id FROM trapline_leases WHERE id = ?4 AND NOT leaving)
             WHERE kind = ?1 AND number = ?2 AND epoch = ?3",
            (kind, shard, epoch, to),
        ),
    }
    .map(drop)
}

pub(super) fn table(sql: &Connection, known: Option<u64>) -> Result<Table> {
    let (store, generation): (i64, i64) = sql
        .prepare_cached("SELECT id, (SELECT coalesce(sum(epoch + 1), 0) FROM trapline_shards) FROM trapline_store")?
        .query_row([], |row| row.try_into())?;
    let generation = generation.cast_unsigned();
    let leases = select(
        sql,
        "SELECT id, node, beat, duration_ms, leaving, kinds FROM trapline_leases ORDER BY id",
        [],
        |row| {
            let (id, node, beat, duration_ms, leaving, kinds): (_, _, _, _, _, Vec<u8>) =
                row.try_into()?;
            Ok(Lease { id, node, beat, duration_ms, leaving, kinds: split_kinds(&kinds) })
        },
    )?;
    let shards = (known != Some(generation)).then(|| {
        select(
            sql,
            "SELECT kind, number, owner, epoch FROM trapline_shards ORDER BY kind, number",
            [],
            |row| {
                let (kind, number, owner, epoch) = row.try_into()?;
                Ok(Shard { kind, number, owner, epoch })
            },
        )
    });
    Ok(Table { store, leases, generation, shards: shards.transpose()? })
}

/// Gives `None` if the batch is refused.
pub(super) fn write(sql: &Connection, batch: &Batch) -> Result<Option<Vec<Result<(), Fenced>>>> {
    let advance = "UPDATE trapline_leases SET sequence = coalesce(?2, sequence)
                   WHERE id = ?1 AND sequence <= coalesce(?2, sequence)";
    if execute(sql, advance, (batch.lease, batch.sequence))? == 0 {
        return Ok(None);
    }
    let mut held = sql.prepare_cached(HELD)?;
    let mut delete =
        sql.prepare_cached("DELETE FROM trapline_entities WHERE kind = ?1 AND key = ?2")?;
    let mut put = sql.prepare_cached(
        "INSERT INTO trapline_entities (kind, key, shard, due, state) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT DO UPDATE SET shard = excluded.shard, due = excluded.due, state = excluded.state",
    )?;
    let mut answer = sql.prepare_cached(
        "INSERT INTO trapline_answers (kind, key, call, expires, reply) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT DO UPDATE SET expires = excluded.expires, reply = excluded.reply",
    )?;
    let writes = batch.writes.iter().map(|Write { claim, state, due, answers }| {
        let (kind, key) = (&*claim.kind, claim.key.as_bytes());
        if batch.sequence.is_none() || !held.exists((kind, claim.shard, claim.epoch))? {
            return Ok(Err(Fenced));
        }
        match state {
            Some(state) => put.execute((kind, key, claim.shard, due, state))?,
            None => delete.execute((kind, key))?,
        };
        for Answer { call, reply, expires } in answers {
            answer.execute((kind, key, call.as_bytes(), expires, reply))?;
        }
        Ok(Ok(()))
    });
    let writes = writes.collect::<Result<_>>()?;
    if let Some(before) = batch.forget_before {
        let forget = "DELETE FROM trapline_answers
                      WHERE rowid IN (SELECT rowid FROM trapline_answers WHERE expires < ?1 ORDER BY expires LIMIT ?2)";
        execute(sql, forget, (before, sql_limit(FORGET_LIMIT)))?;
    }
    Ok(Some(writes))
}

const HELD: &str = "SELECT 1 FROM trapline_shards WHERE kind = ?1 AND number = ?2 AND epoch = ?3";

pub(super) fn read(
    sql: &Connection,
    batch: &Batch,
) -> Result<Vec<Result<Option<Vec<u8>>, Fenced>>> {
    let has_lease =
        sql.prepare_cached("SELECT 1 FROM trapline_leases WHERE id = ?1")?.exists([batch.lease])?;
    let mut held = sql.prepare_cached(HELD)?;
    let mut state =
        sql.prepare_cached("SELECT state FROM trapline_entities WHERE kind = ?1 AND key = ?2")?;
    let mut reply = sql.prepare_cached(
        "SELECT reply FROM trapline_answers WHERE kind = ?1 AND key = ?2 AND call = ?3",
    )?;
    let reads = batch.reads.iter().map(|Read { claim, call }| {
        let (kind, key) = (&*claim.kind, claim.key.as_bytes());
        if !has_lease || !held.exists((kind, claim.shard, claim.epoch))? {
            return Ok(Err(Fenced));
        }
        let bytes = match call {
            None => state.query_row((kind, key), |row| row.get(0)),
            Some(call) => reply.query_row((kind, key, call.as_bytes()), |row| row.get(0)),
        };
        bytes.optional().map(Ok)
    });
    reads.collect()
}

/// SQLite leaves a shard as soon as its next reminder is later than the `limit` that it has.
pub(super) fn due(
    sql: &Connection,
    lease: LeaseId,
    kind: &str,
    until: Millis,
    limit: usize,
) -> Result<Vec<(Vec<u8>, Millis)>> {
    select(
        sql,
        "SELECT key, due FROM trapline_entities INDEXED BY trapline_reminders
         WHERE kind = ?2 AND shard IN (SELECT number FROM trapline_shards WHERE kind = ?2 AND owner = ?1) AND due <= ?3
         ORDER BY due, key LIMIT ?4",
        params![lease, kind, until, sql_limit(limit)],
        |row| row.try_into(),
    )
}

fn execute(sql: &Connection, statement: &str, params: impl Params) -> Result<usize> {
    sql.prepare_cached(statement)?.execute(params)
}

fn select<T>(
    sql: &Connection,
    statement: &str,
    params: impl Params,
    parse: fn(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    sql.prepare_cached(statement)?.query_map(params, parse)?.collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    use super::*;

    /// Counts the steps of SQLite's machine for one of each operation, among `rows` entities and answers.
    fn steps(rows: i64) -> u64 {
        let mut sql = Connection::open_in_memory().unwrap();
        sql.execute_batch(&crate::sqlite::MIGRATIONS.concat()).unwrap();
        sql.execute_batch(&format!(
            "INSERT INTO trapline_leases VALUES (1, 'a', 1, 1, 0, x'', 0);
             INSERT INTO trapline_shards VALUES ('k', 0, 1, 1), ('k', 1, 1, 1), ('k', 2, 2, 1);
             WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows})
             INSERT INTO trapline_entities SELECT 'k', CAST(n AS BLOB), n % 3, iif(n % 3 = 2, 0, n), x'' FROM numbers;
             INSERT INTO trapline_answers SELECT kind, key, key, rowid, x'' FROM trapline_entities;"
        ))
        .unwrap();
        let steps = Arc::new(AtomicU64::new(0));
        let counter = steps.clone();
        sql.progress_handler(1, Some(move || counter.fetch_add(1, Relaxed) == u64::MAX)).unwrap();

        let claim = |key: &str| Claim { kind: "k".into(), shard: 0, epoch: 1, key: key.into() };
        let answers = vec![Answer { call: "c".into(), reply: vec![], expires: 99 }];
        let writes = vec![
            Write { claim: claim("30"), state: Some(vec![1]), due: Some(50), answers },
            Write { claim: claim("33"), state: None, due: None, answers: vec![] },
        ];
        let reads = vec![
            Read { claim: claim("30"), call: None },
            Read { claim: claim("30"), call: Some("c".into()) },
        ];
        let batch = Batch { lease: 1, sequence: Some(1), writes, reads, forget_before: Some(5) };
        assert_eq!(write(&sql, &batch).unwrap(), Some(vec![Ok(()); 2]));
        assert_eq!(read(&sql, &batch).unwrap(), [Ok(Some(vec![1])), Ok(Some(vec![]))]);
        assert_eq!(due(&sql, 1, "k", i64::MAX, 5).unwrap().len(), 5);
        steps.load(Relaxed)
    }

    #[test]
    fn no_operation_scans_a_table() {
        assert_eq!(steps(10_000), steps(100));
    }
}
