CREATE TABLE trapline_leases (
    id bigint PRIMARY KEY,
    node text NOT NULL,
    beat bigint NOT NULL,
    duration_ms bigint NOT NULL,
    leaving boolean NOT NULL,
    kinds bytea NOT NULL
);

-- A batch locks its row here, and so leaves the lease's own row free for renewals.
CREATE TABLE trapline_sequences (
    lease bigint PRIMARY KEY,
    sequence bigint NOT NULL DEFAULT 0
);

CREATE TABLE trapline_shards (
    kind text COLLATE "C",
    number integer,
    owner bigint,
    epoch bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (kind, number)
);

-- The free space lets a new state stay on its page, and so out of the indexes.
CREATE TABLE trapline_entities (
    kind text COLLATE "C",
    key bytea,
    shard integer NOT NULL,
    due bigint,
    state bytea NOT NULL,
    PRIMARY KEY (kind, key)
) WITH (fillfactor = 80);
CREATE INDEX trapline_reminders ON trapline_entities (kind, shard, due, key) WHERE due IS NOT NULL;

CREATE TABLE trapline_answers (
    kind text COLLATE "C",
    key bytea,
    call bytea,
    expires bigint NOT NULL,
    reply bytea NOT NULL,
    PRIMARY KEY (kind, key, call)
);
CREATE INDEX trapline_expiries ON trapline_answers (expires);

-- The two procedures commit before they answer, so no lock is ever held while the server waits for
-- a node. Each runs under READ COMMITTED, whatever the default, since a statement that follows a
-- wait must see what the other transaction wrote.
--
-- Rows are locked in this order, which leaves no cycle: trapline_store, trapline_sequences,
-- trapline_shards by kind and number, and then either leases, or entities and answers.

-- Begins every request. Its settings end with the transaction, so a pooler may share the session.
CREATE FUNCTION trapline_begin(known_id bigint, known_version integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL lock_timeout = '1s';
    -- A plan is kept for the session, and one made while a table was small would go on scanning it.
    SET LOCAL plan_cache_mode = force_generic_plan;
    SET LOCAL enable_seqscan = off;
    SET LOCAL enable_bitmapscan = off;
    SET LOCAL jit = off;
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    IF pg_is_in_recovery() THEN
        RAISE read_only_sql_transaction USING MESSAGE = 'the server is a standby, whose state may be stale';
    END IF;
    -- A migration locks this table, so none overlaps a request.
    IF NOT EXISTS (SELECT FROM trapline_store WHERE id = known_id AND version = known_version) THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'the store has changed';
    END IF;
END $$;

CREATE PROCEDURE trapline_update(
    known_id bigint, known_version integer,
    verbs text[], names text[], ids bigint[], counts bigint[], numbers bigint[], leavings boolean[], kind_lists bytea[]
) LANGUAGE plpgsql AS $$
DECLARE
    c record;
    evicted bigint[];
BEGIN
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    PERFORM trapline_begin(known_id, known_version);
    -- A renewal alone locks one row, and so needs no order.
    IF verbs <> '{renew}' THEN
        PERFORM FROM trapline_store FOR UPDATE;
        evicted := ARRAY(SELECT u.id FROM unnest(verbs, ids) u (verb, id) WHERE u.verb = 'evict');
        PERFORM FROM trapline_sequences WHERE lease = ANY (evicted) FOR UPDATE;
        PERFORM FROM trapline_shards
        WHERE owner = ANY (evicted) OR (kind, number) IN (
            SELECT u.name, u.number FROM unnest(verbs, names, numbers) u (verb, name, number) WHERE u.verb = 'assign')
        ORDER BY kind, number FOR UPDATE;
    END IF;

    -- `count` is a beat or an epoch. `number` is a duration, a shard's number or how many shards there are.
    FOR c IN SELECT * FROM unnest(verbs, names, ids, counts, numbers, leavings, kind_lists)
        u (verb, name, id, count, number, leaving, kinds)
    LOOP
        CASE c.verb
        WHEN 'declare' THEN
            INSERT INTO trapline_shards (kind, number) SELECT c.name, generate_series(0, c.number - 1)
            WHERE NOT EXISTS (SELECT FROM trapline_shards WHERE kind = c.name);
        WHEN 'join' THEN
            INSERT INTO trapline_leases VALUES (c.id, c.name, c.count, c.number, c.leaving, c.kinds) ON CONFLICT DO NOTHING;
            IF FOUND THEN
                INSERT INTO trapline_sequences VALUES (c.id) ON CONFLICT DO NOTHING;
            END IF;
        WHEN 'renew' THEN
            UPDATE trapline_leases
            SET node = c.name, beat = c.count, duration_ms = c.number, leaving = c.leaving, kinds = c.kinds
            WHERE id = c.id AND beat < c.count;
        WHEN 'evict' THEN
            DELETE FROM trapline_leases WHERE id = c.id AND beat <= c.count;
            IF FOUND THEN
                DELETE FROM trapline_sequences WHERE lease = c.id;
                UPDATE trapline_shards SET owner = NULL, epoch = epoch + 1 WHERE owner = c.id;
            END IF;
        WHEN 'assign' THEN
            UPDATE trapline_shards
            SET epoch = epoch + 1, owner = (SELECT id FROM trapline_leases WHERE id = c.id AND NOT leaving FOR SHARE)
            WHERE kind = c.name AND number = c.number AND epoch = c.count;
        END CASE;
    END LOOP;
    COMMIT;
END $$;

-- A row for each lease, one for the generation, and unless that is known, one for each shard.
CREATE FUNCTION trapline_table(known_id bigint, known_version integer, known_generation bigint)
RETURNS TABLE (part text, name text, id bigint, count bigint, number bigint, leaving boolean, kinds bytea)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM trapline_begin(known_id, known_version);
    RETURN QUERY
    WITH total AS (SELECT coalesce(sum(epoch + 1), 0)::bigint AS generation FROM trapline_shards)
    SELECT 'lease', l.node COLLATE "C", l.id, l.beat, l.duration_ms, l.leaving, l.kinds FROM trapline_leases l
    UNION ALL
    SELECT 'shard', s.kind, s.owner, s.epoch, s.number, NULL, NULL FROM trapline_shards s
    WHERE (SELECT generation FROM total) IS DISTINCT FROM known_generation
    UNION ALL
    SELECT 'generation', NULL, NULL, generation, NULL, NULL, NULL FROM total;
END $$;

-- `applied` says of each write whether its claim held. It stays NULL if the batch is refused.
CREATE PROCEDURE trapline_write(
    known_id bigint, known_version integer, holder bigint, batch bigint, forget_before bigint, forget_limit bigint,
    kinds text[], shards integer[], epochs bigint[], keys bytea[], dues bigint[], states bytea[],
    answer_writes bigint[], calls bytea[], expiries bigint[], replies bytea[],
    INOUT applied boolean[] DEFAULT NULL
) LANGUAGE plpgsql AS $$
DECLARE
    gone record;
BEGIN
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    PERFORM trapline_begin(known_id, known_version);
    UPDATE trapline_sequences SET sequence = coalesce(batch, sequence)
    WHERE lease = holder AND sequence <= coalesce(batch, sequence);
    IF FOUND THEN
        -- A takeover waits for these locks. If it came first, the epoch is compared again after its commit.
        WITH held AS MATERIALIZED (
            SELECT kind, number, epoch FROM trapline_shards
            WHERE batch IS NOT NULL AND (kind, number, epoch) IN (SELECT * FROM unnest(kinds, shards, epochs))
            ORDER BY kind, number FOR SHARE)
        SELECT coalesce(array_agg((w.kind, w.shard, w.epoch) IN (SELECT * FROM held) ORDER BY w.n), '{}') INTO applied
        FROM unnest(kinds, shards, epochs) WITH ORDINALITY w (kind, shard, epoch, n);

        INSERT INTO trapline_entities
        SELECT w.kind, w.key, w.shard, w.due, w.state
        FROM unnest(applied, kinds, keys, shards, dues, states) w (is_held, kind, key, shard, due, state)
        WHERE w.is_held AND w.state IS NOT NULL
        ON CONFLICT (kind, key) DO UPDATE SET shard = excluded.shard, due = excluded.due, state = excluded.state;

        -- A join might walk the whole index.
        FOR gone IN SELECT w.kind, w.key FROM unnest(applied, kinds, keys, states) w (is_held, kind, key, state)
            WHERE w.is_held AND w.state IS NULL
        LOOP
            DELETE FROM trapline_entities WHERE kind = gone.kind AND key = gone.key;
        END LOOP;

        INSERT INTO trapline_answers
        SELECT w.kind, w.key, a.call, a.expires, a.reply
        FROM unnest(answer_writes, calls, expiries, replies) a (n, call, expires, reply)
        JOIN unnest(applied, kinds, keys) WITH ORDINALITY w (is_held, kind, key, n) USING (n)
        WHERE w.is_held
        ON CONFLICT (kind, key, call) DO UPDATE SET expires = excluded.expires, reply = excluded.reply;

        -- These rows may be another batch's, so this comes last and waits for none.
        IF forget_before IS NOT NULL THEN
            DELETE FROM trapline_answers WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM trapline_answers WHERE expires < forget_before
                ORDER BY expires LIMIT forget_limit FOR UPDATE SKIP LOCKED));
        END IF;
    END IF;
    COMMIT;
END $$;

CREATE FUNCTION trapline_read(
    known_id bigint, known_version integer, holder bigint,
    kinds text[], shards integer[], epochs bigint[], keys bytea[], calls bytea[]
) RETURNS TABLE (is_held boolean, bytes bytea) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM trapline_begin(known_id, known_version);
    RETURN QUERY
    SELECT
        EXISTS (SELECT FROM trapline_leases WHERE id = holder)
        AND (SELECT epoch FROM trapline_shards WHERE kind = r.kind AND number = r.shard) IS NOT DISTINCT FROM r.epoch,
        CASE WHEN r.call IS NULL THEN (SELECT state FROM trapline_entities WHERE kind = r.kind AND key = r.key)
        ELSE (SELECT reply FROM trapline_answers WHERE kind = r.kind AND key = r.key AND call = r.call) END
    FROM unnest(kinds, shards, epochs, keys, calls) WITH ORDINALITY r (kind, shard, epoch, key, call, n)
    ORDER BY r.n;
END $$;

CREATE FUNCTION trapline_due(
    known_id bigint, known_version integer, holder bigint, of_kind text, until bigint, most bigint
) RETURNS TABLE (entity bytea, at bigint) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM trapline_begin(known_id, known_version);
    RETURN QUERY
    SELECT e.key, e.due FROM trapline_shards s, LATERAL (
        SELECT key, due FROM trapline_entities WHERE kind = s.kind AND shard = s.number AND due <= until
        ORDER BY due, key LIMIT most) e
    WHERE s.kind = of_kind AND s.owner = holder
    ORDER BY e.due, e.key LIMIT most;
END $$;
