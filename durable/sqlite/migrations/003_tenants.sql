-- The triggers of format 2 cost every job. The store now keeps the same tables true
-- with one write for each kind, tenant or batch that a transaction has touched.
DROP TRIGGER tock_jobs_added;
DROP TRIGGER tock_jobs_added_for_tenant;
DROP TRIGGER tock_jobs_added_finished;
DROP TRIGGER tock_jobs_waits;
DROP TRIGGER tock_jobs_frees_key;
DROP TRIGGER tock_jobs_counted;
DROP TRIGGER tock_jobs_uncounted;
DROP TRIGGER tock_jobs_payload_replaced;
DROP TRIGGER tock_jobs_deleted;

DROP INDEX tock_jobs_plain;
DROP INDEX tock_jobs_tenanted;
DROP INDEX tock_jobs_turn;
DROP INDEX tock_jobs_retrying;
DROP INDEX tock_jobs_running;
DROP INDEX tock_jobs_finished;
DROP INDEX tock_jobs_key;
DROP INDEX tock_jobs_by_key;

DROP TABLE tock_tenants;
DROP TABLE tock_counts;

-- A process of an earlier format that still has the file open names one of these in
-- each statement that adds, starts, ends or prunes a job, and so can do none of that.
-- The pragma keeps a rename from failing on a view or trigger of the application's
-- that this connection cannot resolve.
PRAGMA writable_schema = ON;
ALTER TABLE tock_jobs RENAME COLUMN created_at TO stored_at;
ALTER TABLE tock_jobs RENAME COLUMN finished_at TO ended_at;
ALTER TABLE tock_leases RENAME COLUMN expires_at TO ends_at;
PRAGMA writable_schema = OFF;

-- What keeps a waiting job from being eligible, as a sum: 1 if a superseded job of its
-- key is running, 2 if it has expired, 4 if its After batch has not released it.
ALTER TABLE tock_jobs ADD COLUMN blocked INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tock_jobs ADD COLUMN batch TEXT NOT NULL DEFAULT '';
ALTER TABLE tock_jobs ADD COLUMN after_batch TEXT NOT NULL DEFAULT '';
ALTER TABLE tock_jobs ADD COLUMN expire_after INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tock_jobs ADD COLUMN expires_at INTEGER;                -- until it starts or ends
ALTER TABLE tock_jobs ADD COLUMN instant INTEGER;                   -- NULL means due_at
ALTER TABLE tock_jobs ADD COLUMN queued_at INTEGER;                 -- NULL means stored_at
ALTER TABLE tock_jobs ADD COLUMN freed_at INTEGER;                  -- when it last ceased to be blocked
ALTER TABLE tock_jobs ADD COLUMN spared INTEGER NOT NULL DEFAULT 0; -- by pruning: 1 for its kind's terms, 2 for its batch
ALTER TABLE tock_jobs ADD COLUMN result BLOB;

CREATE UNIQUE INDEX tock_jobs_current ON tock_jobs (kind, key, tenant, superseded) WHERE key <> '' AND ended_at IS NULL;

-- Keys now belong to their tenants. A running job that only another tenant's has
-- superseded is current again.
UPDATE tock_jobs SET superseded = 0 WHERE id IN (
    SELECT old.id FROM tock_jobs old INDEXED BY tock_jobs_current
    CROSS JOIN tock_jobs successor INDEXED BY tock_jobs_current USING (kind, key)
    WHERE old.superseded AND old.key <> '' AND old.ended_at IS NULL
        AND successor.superseded = 0 AND successor.key <> '' AND successor.ended_at IS NULL AND successor.tenant <> old.tenant);

UPDATE tock_jobs SET blocked = 1 WHERE id IN (
    SELECT successor.id FROM tock_jobs old INDEXED BY tock_jobs_current
    CROSS JOIN tock_jobs successor INDEXED BY tock_jobs_current USING (kind, key, tenant)
    WHERE old.superseded AND old.key <> '' AND old.ended_at IS NULL
        AND successor.superseded = 0 AND successor.key <> '' AND successor.ended_at IS NULL AND successor.state = 'waiting');

-- A job that has no key, tenant, batch or expiry, and succeeds, is in one of these at a time.
CREATE INDEX tock_jobs_queued ON tock_jobs (kind, blocked, tenant, due_at) WHERE state = 'waiting';
CREATE INDEX tock_jobs_running ON tock_jobs (kind, tenant, lease) WHERE state = 'running';
CREATE INDEX tock_jobs_ended ON tock_jobs (state, ended_at, kind) WHERE ended_at IS NOT NULL AND spared = 0;

CREATE INDEX tock_jobs_moved ON tock_jobs (kind, tenant, instant) WHERE instant IS NOT NULL AND state = 'waiting' AND blocked = 0;
CREATE INDEX tock_jobs_retrying ON tock_jobs (kind, tenant) WHERE attempts > 0 AND state = 'waiting';
CREATE INDEX tock_jobs_expiring ON tock_jobs (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX tock_jobs_by_key ON tock_jobs (key, kind, tenant) WHERE key <> '';
CREATE INDEX tock_jobs_by_batch ON tock_jobs (batch, id, tenant) WHERE batch <> '';
CREATE INDEX tock_jobs_members ON tock_jobs (batch, tenant, attempts, blocked, due_at) WHERE batch <> '' AND ended_at IS NULL;
CREATE INDEX tock_jobs_after ON tock_jobs (after_batch, tenant, blocked) WHERE after_batch <> '' AND ended_at IS NULL;
CREATE INDEX tock_jobs_spared ON tock_jobs (kind, state, spared, ended_at) WHERE spared;
CREATE INDEX tock_jobs_needed ON tock_jobs (batch, tenant) WHERE spared = 2;

ALTER TABLE tock_kinds ADD COLUMN held_until INTEGER;
ALTER TABLE tock_kinds ADD COLUMN each_running INTEGER NOT NULL DEFAULT 0; -- these three are the limit of each tenant
ALTER TABLE tock_kinds ADD COLUMN each_every INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tock_kinds ADD COLUMN each_burst INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tock_kinds ADD COLUMN ordered INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tock_kinds ADD COLUMN turn_at INTEGER NOT NULL DEFAULT 0;      -- the latest among its tenants

CREATE INDEX tock_kinds_ordered ON tock_kinds (kind) WHERE ordered;

-- The tenants of a kind, the empty one too, stand in line by ready_at and turn. One
-- that cannot start a job is further back than now, or not in line at all.
CREATE TABLE tock_tenants (
    kind        TEXT NOT NULL,
    tenant      TEXT NOT NULL,
    due_at      INTEGER,                    -- its next job is due no sooner; NULL if it has none
    turn_at     INTEGER NOT NULL DEFAULT 0, -- when it last went to the back of the line
    turn        INTEGER NOT NULL DEFAULT 0, -- orders those that did so at the same time
    allowed_at  INTEGER NOT NULL DEFAULT 0, -- its hold and its rate allow no start sooner
    at_limit    INTEGER NOT NULL DEFAULT 0, -- it waits for one of its running jobs to end
    freed_at    INTEGER,                    -- in an ordered kind, when a job last made way
    paused      INTEGER NOT NULL DEFAULT 0,
    held_until  INTEGER,
    max_running INTEGER NOT NULL DEFAULT 0,
    every       INTEGER NOT NULL DEFAULT 0,
    burst       INTEGER NOT NULL DEFAULT 0,
    full_at     INTEGER,
    ready_at    INTEGER AS (iif(paused OR at_limit, NULL, max(due_at, turn_at, allowed_at))),
    PRIMARY KEY (kind, tenant)
) STRICT, WITHOUT ROWID;

INSERT INTO tock_tenants (kind, tenant, due_at)
SELECT kind, tenant, min(due_at) FROM tock_jobs INDEXED BY tock_jobs_queued WHERE state = 'waiting' GROUP BY kind, tenant;

CREATE INDEX tock_tenants_line ON tock_tenants (kind, ready_at, turn) WHERE ready_at IS NOT NULL;
CREATE INDEX tock_tenants_at_limit ON tock_tenants (kind) WHERE at_limit;
CREATE INDEX tock_tenants_idle ON tock_tenants (full_at, held_until)
WHERE due_at IS NULL AND NOT paused AND max_running = 0 AND every = 0 AND burst = 0;

-- The number of finished jobs. Only the dead ones are counted by tenant.
CREATE TABLE tock_counts (
    kind   TEXT NOT NULL,
    state  TEXT NOT NULL,
    tenant TEXT NOT NULL,
    jobs   INTEGER NOT NULL,
    PRIMARY KEY (kind, state, tenant)
) STRICT, WITHOUT ROWID;

INSERT INTO tock_counts
SELECT kind, state, iif(state = 'dead', tenant, ''), count(*) FROM tock_jobs WHERE ended_at IS NOT NULL GROUP BY 1, 2, 3;

-- The members of each batch that has any.
CREATE TABLE tock_batches (
    batch      TEXT NOT NULL,
    tenant     TEXT NOT NULL,
    unfinished INTEGER NOT NULL,
    done       INTEGER NOT NULL,
    dead       INTEGER NOT NULL,
    canceled   INTEGER NOT NULL,
    PRIMARY KEY (batch, tenant)
) STRICT, WITHOUT ROWID;

CREATE INDEX tock_batches_open ON tock_batches (batch, tenant) WHERE unfinished > 0;

-- The batches that have closed, and may still have jobs to release.
CREATE TABLE tock_closed (
    batch  TEXT NOT NULL,
    tenant TEXT NOT NULL,
    PRIMARY KEY (batch, tenant)
) STRICT, WITHOUT ROWID;

-- What the workers of each kind say of keeping its jobs, and of their crashes.
CREATE TABLE tock_terms (
    kind          TEXT NOT NULL,
    keep_finished INTEGER NOT NULL,
    keep_dead     INTEGER NOT NULL,
    max_crashes   INTEGER NOT NULL,
    valid_until   INTEGER NOT NULL,
    PRIMARY KEY (kind, keep_finished, keep_dead, max_crashes)
) STRICT, WITHOUT ROWID;

-- Nothing is pruned for 30 days, or until a kind's own workers have given their terms.
INSERT INTO tock_terms
SELECT kind, keep, keep, 0, 0 FROM (
    SELECT kind, min(max(unixepoch() * 1000000 - min(ended_at), 0) + 30 * 86400000000, 36500 * 86400000000) AS keep
    FROM tock_jobs WHERE ended_at IS NOT NULL AND spared = 0 GROUP BY kind);

ALTER TABLE tock_repeats ADD COLUMN batch TEXT NOT NULL DEFAULT '';
ALTER TABLE tock_repeats ADD COLUMN after_batch TEXT NOT NULL DEFAULT '';
ALTER TABLE tock_repeats ADD COLUMN expire_after INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tock_repeats ADD COLUMN moved_at INTEGER; -- when next_at was last set

CREATE INDEX tock_repeats_moved ON tock_repeats (moved_at) WHERE moved_at IS NOT NULL;

-- Deleting is left to triggers, so that an operator may also delete jobs with SQL.
CREATE TRIGGER tock_jobs_deleted AFTER DELETE ON tock_jobs WHEN old.ended_at IS NOT NULL BEGIN
    UPDATE tock_counts SET jobs = jobs - 1
    WHERE kind = old.kind AND state = old.state AND tenant = iif(old.state = 'dead', old.tenant, '');
END;

CREATE TRIGGER tock_jobs_payload_deleted AFTER DELETE ON tock_jobs WHEN old.payload_id IS NOT NULL BEGIN
    DELETE FROM tock_payloads WHERE id = old.payload_id;
END;

CREATE TRIGGER tock_jobs_member_deleted AFTER DELETE ON tock_jobs WHEN old.batch <> '' BEGIN
    UPDATE tock_batches SET
        unfinished = unfinished - (old.ended_at IS NULL), done = done - (old.state = 'done'),
        dead = dead - (old.state = 'dead'), canceled = canceled - (old.state = 'canceled')
    WHERE batch = old.batch AND tenant = old.tenant;

    INSERT OR IGNORE INTO tock_closed SELECT batch, tenant FROM tock_batches
    WHERE old.ended_at IS NULL AND batch = old.batch AND tenant = old.tenant AND unfinished = 0;

    DELETE FROM tock_batches WHERE batch = old.batch AND tenant = old.tenant AND unfinished + done + dead + canceled = 0;
END;
