CREATE TABLE trapline_leases (
    id INTEGER PRIMARY KEY,
    node TEXT NOT NULL,
    beat INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL,
    leaving INTEGER NOT NULL,
    kinds BLOB NOT NULL,
    sequence INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE trapline_shards (
    kind TEXT NOT NULL,
    number INTEGER NOT NULL,
    owner INTEGER,
    epoch INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (kind, number)
) STRICT, WITHOUT ROWID;

-- These two keep their rowids. Without them, a search would read each large value that it passes.
CREATE TABLE trapline_entities (
    kind TEXT NOT NULL,
    key BLOB NOT NULL,
    shard INTEGER NOT NULL,
    due INTEGER,
    state BLOB NOT NULL,
    PRIMARY KEY (kind, key)
) STRICT;
CREATE INDEX trapline_reminders ON trapline_entities (kind, shard, due, key) WHERE due IS NOT NULL;

CREATE TABLE trapline_answers (
    kind TEXT NOT NULL,
    key BLOB NOT NULL,
    call BLOB NOT NULL,
    expires INTEGER NOT NULL,
    reply BLOB NOT NULL,
    PRIMARY KEY (kind, key, call)
) STRICT;
CREATE INDEX trapline_expiries ON trapline_answers (expires);
