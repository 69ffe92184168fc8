ALTER TABLE tock_jobs ADD COLUMN tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE tock_jobs ADD COLUMN payload_id INTEGER;                 -- set instead of a large payload
ALTER TABLE tock_jobs ADD COLUMN aborted INTEGER NOT NULL DEFAULT 0; -- while it ran
ALTER TABLE tock_jobs ADD COLUMN repeat TEXT NOT NULL DEFAULT '';    -- that enqueued it
ALTER TABLE tock_jobs ADD COLUMN worker TEXT NOT NULL DEFAULT '';    -- of the latest run
ALTER TABLE tock_jobs ADD COLUMN meta BLOB;
ALTER TABLE tock_jobs ADD COLUMN failures BLOB;

-- A worker of format 1 that still has the file open claims through this index by
-- name. Without it, it can finish its jobs but takes no more, which is as well:
-- it would ignore pauses and limits, and not find large payloads.
DROP INDEX tock_jobs_waiting;
DROP INDEX tock_jobs_running;
DROP INDEX tock_jobs_finished;

-- A job without a tenant or a key that succeeds is in just one index at a time.
CREATE INDEX tock_jobs_plain ON tock_jobs (kind, due_at) WHERE state = 'waiting' AND tenant = '';
CREATE INDEX tock_jobs_tenanted ON tock_jobs (kind, due_at) WHERE state = 'waiting' AND tenant <> '';
CREATE INDEX tock_jobs_turn ON tock_jobs (kind, tenant, due_at) WHERE state = 'waiting' AND tenant <> '';
CREATE INDEX tock_jobs_retrying ON tock_jobs (kind) WHERE state = 'waiting' AND attempts > 0;
CREATE INDEX tock_jobs_running ON tock_jobs (kind, lease) WHERE state = 'running';
CREATE INDEX tock_jobs_aborted ON tock_jobs (id) WHERE aborted AND state = 'running';
CREATE INDEX tock_jobs_finished ON tock_jobs (state, finished_at, kind) WHERE finished_at IS NOT NULL;
CREATE INDEX tock_jobs_failed ON tock_jobs (state, id, kind, tenant) WHERE state = 'dead' OR state = 'canceled';
CREATE INDEX tock_jobs_by_key ON tock_jobs (key, kind) WHERE key <> '';
CREATE INDEX tock_jobs_by_tenant ON tock_jobs (tenant, id, kind) WHERE tenant <> '';

-- SQLite writes a whole row to change any of it, so large payloads are kept apart.
CREATE TABLE tock_payloads (
    id   INTEGER PRIMARY KEY AUTOINCREMENT,
    data BLOB NOT NULL
) STRICT;

-- The payloads that were written ahead of their jobs, and have none yet.
CREATE TABLE tock_staged (
    payload_id INTEGER PRIMARY KEY,
    staged_at  INTEGER NOT NULL
) STRICT;

-- A kind's head is a (due_at, id) that none of its claimable jobs comes before,
-- or NULL if it has none. Triggers move it back, and claims move it on.
CREATE TABLE tock_kinds (
    kind        TEXT PRIMARY KEY,
    head_due_at INTEGER,
    head_id     INTEGER,
    paused      INTEGER NOT NULL DEFAULT 0,
    max_running INTEGER NOT NULL DEFAULT 0,
    every       INTEGER NOT NULL DEFAULT 0, -- microseconds to earn a start
    burst       INTEGER NOT NULL DEFAULT 0,
    full_at     INTEGER                     -- when the whole burst is saved up
) STRICT, WITHOUT ROWID;

INSERT INTO tock_kinds (kind, head_due_at, head_id)
SELECT kind, min(due_at), 0 FROM tock_jobs WHERE finished_at IS NULL GROUP BY kind;

CREATE INDEX tock_kinds_head ON tock_kinds (head_due_at, head_id) WHERE head_due_at IS NOT NULL AND NOT paused;

-- A tenant with waiting jobs is ready from when it was last served or its next
-- job is due, whichever is later. Tenants are served in that order.
CREATE TABLE tock_tenants (
    kind     TEXT NOT NULL,
    tenant   TEXT NOT NULL,
    ready_at INTEGER, -- NULL only within a claim, for one that has no job left
    PRIMARY KEY (kind, tenant)
) STRICT, WITHOUT ROWID;

CREATE INDEX tock_tenants_ready ON tock_tenants (kind, ready_at);

-- The number of finished jobs.
CREATE TABLE tock_counts (
    kind  TEXT NOT NULL,
    state TEXT NOT NULL,
    jobs  INTEGER NOT NULL,
    PRIMARY KEY (kind, state)
) STRICT, WITHOUT ROWID;

INSERT INTO tock_counts SELECT kind, state, count(*) FROM tock_jobs WHERE finished_at IS NOT NULL GROUP BY kind, state;

INSERT OR IGNORE INTO tock_kinds (kind) SELECT kind FROM tock_counts;

-- Triggers keep these tables true whoever changes a job: this package, a process
-- of format 1 that still has the file open, or an operator. None names a column
-- that a claim sets, so a claim pays for none.
CREATE TRIGGER tock_jobs_added AFTER INSERT ON tock_jobs BEGIN
    INSERT INTO tock_kinds (kind, head_due_at, head_id) VALUES (new.kind, new.due_at, new.id)
    ON CONFLICT DO UPDATE SET head_due_at = new.due_at, head_id = new.id
    WHERE head_due_at IS NULL OR (new.due_at, new.id) < (head_due_at, head_id);
END;

CREATE TRIGGER tock_jobs_added_for_tenant AFTER INSERT ON tock_jobs WHEN new.tenant <> '' AND new.state = 'waiting' BEGIN
    INSERT INTO tock_tenants VALUES (new.kind, new.tenant, max(new.due_at, new.created_at))
    ON CONFLICT DO UPDATE SET ready_at = excluded.ready_at WHERE excluded.ready_at < ready_at;
END;

CREATE TRIGGER tock_jobs_added_finished AFTER INSERT ON tock_jobs WHEN new.finished_at IS NOT NULL BEGIN
    INSERT INTO tock_counts VALUES (new.kind, new.state, 1) ON CONFLICT DO UPDATE SET jobs = jobs + 1;
END;

CREATE TRIGGER tock_jobs_waits AFTER UPDATE OF due_at, finished_at, kind, tenant ON tock_jobs WHEN new.state = 'waiting' BEGIN
    INSERT INTO tock_kinds (kind, head_due_at, head_id) VALUES (new.kind, new.due_at, new.id)
    ON CONFLICT DO UPDATE SET head_due_at = new.due_at, head_id = new.id
    WHERE head_due_at IS NULL OR (new.due_at, new.id) < (head_due_at, head_id);

    INSERT INTO tock_tenants
    SELECT new.kind, new.tenant, max(new.due_at, coalesce(new.started_at, new.created_at)) WHERE new.tenant <> ''
    ON CONFLICT DO UPDATE SET ready_at = excluded.ready_at WHERE excluded.ready_at < ready_at;
END;

-- The job that waited for the key is touched, so that tock_jobs_waits sees it.
CREATE TRIGGER tock_jobs_frees_key AFTER UPDATE OF finished_at ON tock_jobs WHEN old.superseded AND old.finished_at IS NULL BEGIN
    UPDATE tock_jobs SET due_at = due_at WHERE id = (
        SELECT id FROM tock_jobs INDEXED BY tock_jobs_key
        WHERE kind = old.kind AND key = old.key AND superseded = 0 AND key <> '' AND finished_at IS NULL);
END;

CREATE TRIGGER tock_jobs_counted AFTER UPDATE OF finished_at, kind ON tock_jobs WHEN new.finished_at IS NOT NULL BEGIN
    INSERT INTO tock_counts VALUES (new.kind, new.state, 1) ON CONFLICT DO UPDATE SET jobs = jobs + 1;
END;

CREATE TRIGGER tock_jobs_uncounted AFTER UPDATE OF finished_at, kind ON tock_jobs WHEN old.finished_at IS NOT NULL BEGIN
    UPDATE tock_counts SET jobs = jobs - 1 WHERE kind = old.kind AND state = old.state;
END;

CREATE TRIGGER tock_jobs_payload_replaced AFTER UPDATE OF payload ON tock_jobs WHEN old.payload_id IS NOT NULL BEGIN
    DELETE FROM tock_payloads WHERE id = old.payload_id;
END;

CREATE TRIGGER tock_jobs_deleted AFTER DELETE ON tock_jobs BEGIN
    UPDATE tock_counts SET jobs = jobs - 1 WHERE kind = old.kind AND state = old.state AND old.finished_at IS NOT NULL;
    DELETE FROM tock_payloads WHERE id = old.payload_id;
END;

ALTER TABLE tock_repeats ADD COLUMN tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE tock_repeats ADD COLUMN meta BLOB;
ALTER TABLE tock_repeats ADD COLUMN problem BLOB;                        -- why a worker could not fire it
ALTER TABLE tock_repeats ADD COLUMN last_id INTEGER NOT NULL DEFAULT 0;  -- the job of the last outcome
ALTER TABLE tock_repeats ADD COLUMN last_finished_at INTEGER;
ALTER TABLE tock_repeats ADD COLUMN last_error BLOB;
ALTER TABLE tock_repeats ADD COLUMN failures INTEGER NOT NULL DEFAULT 0; -- in a row

DROP INDEX tock_repeats_next;
CREATE INDEX tock_repeats_next ON tock_repeats (next_at, name, kind);
