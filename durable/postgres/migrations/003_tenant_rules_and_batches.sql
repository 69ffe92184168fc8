SET LOCAL client_min_messages = warning;
LOCK tock_jobs, tock_leases, tock_kinds, tock_repeats, tock_repeat_outcomes, tock_schema;

-- An upgrade to format 2 that was cut short has left some indexes of each earlier format.
DROP INDEX IF EXISTS tock_jobs_waiting, tock_jobs_running, tock_jobs_finished, tock_jobs_key, tock_repeats_next,
    tock_jobs_tenant_turns, tock_jobs_tenant_waiting, tock_jobs_tenant, tock_jobs_finished_key, tock_jobs_retrying,
    tock_jobs_aborted, tock_jobs_running_kind, tock_jobs_finished_kind, tock_repeats_next_name;
DROP TRIGGER IF EXISTS tock_format_1_claim ON tock_leases;
DROP FUNCTION IF EXISTS tock_check_format_1_claim;

ALTER TABLE tock_schema DROP COLUMN format, DROP COLUMN indexed, ALTER COLUMN version SET DEFAULT 3;
DELETE FROM tock_schema;
INSERT INTO tock_schema DEFAULT VALUES;

-- A process of an earlier release names one of these columns whenever it claims, renews,
-- ends, replaces, fires or prunes. So one that is left running can do none of that.
ALTER TABLE tock_jobs RENAME COLUMN finished_at TO ended_at;
ALTER TABLE tock_leases RENAME COLUMN expires_at TO ends_at;
ALTER TABLE tock_repeats RENAME COLUMN next_at TO due_at;

ALTER TABLE tock_leases DROP COLUMN format;

ALTER TABLE tock_jobs
    ADD COLUMN batch        text COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN after_batch  text COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN former_batch text COLLATE "C",
    ADD COLUMN expire_after bigint,
    ADD COLUMN expires_at   timestamptz,
    ADD COLUMN instant      timestamptz,
    ADD COLUMN queued_at    timestamptz,
    ADD COLUMN freed_at     timestamptz,
    ADD COLUMN result       bytea;

UPDATE tock_jobs SET state = 'waiting', aborted = false, instant = CASE WHEN attempts > 0 THEN due_at END
WHERE state = 'waiting_turn' OR state = 'waiting' AND (attempts > 0 OR aborted);

-- An abort no longer supersedes.
UPDATE tock_jobs SET superseded = false
WHERE state = 'running' AND aborted AND (kind, tenant, key) NOT IN (
    SELECT kind, tenant, key FROM tock_jobs WHERE key <> '' AND ended_at IS NULL AND NOT superseded
        AND key IN (SELECT key FROM tock_jobs WHERE state = 'running' AND aborted));

ALTER TABLE tock_jobs
    ADD CONSTRAINT tock_jobs_state CHECK (state IN ('waiting', 'running', 'done', 'blocked', 'dead', 'canceled'));

CREATE INDEX tock_jobs_waiting ON tock_jobs (kind, tenant, due_at, id) WHERE state = 'waiting';
CREATE INDEX tock_jobs_waiting_again ON tock_jobs (kind, tenant, instant, id) WHERE state = 'waiting' AND instant IS NOT NULL;
CREATE INDEX tock_jobs_running ON tock_jobs (kind, lease) WHERE state = 'running';
CREATE INDEX tock_jobs_ended ON tock_jobs (state, kind, ended_at) WHERE ended_at IS NOT NULL;
CREATE UNIQUE INDEX tock_jobs_key ON tock_jobs (key, kind, tenant, superseded) WHERE key <> '' AND ended_at IS NULL;
CREATE INDEX tock_jobs_ended_key ON tock_jobs (key, kind, tenant, id) WHERE key <> '' AND state IN ('done', 'dead', 'canceled');
CREATE INDEX tock_jobs_batch ON tock_jobs (batch, tenant, id) WHERE batch <> '' AND ended_at IS NULL;
CREATE INDEX tock_jobs_ended_batch ON tock_jobs (batch, tenant, state) WHERE batch <> '' AND state IN ('done', 'dead', 'canceled');
CREATE INDEX tock_jobs_after_batch ON tock_jobs (after_batch, tenant, state) WHERE after_batch <> '' AND ended_at IS NULL;
CREATE INDEX tock_jobs_tenant ON tock_jobs (tenant, id) WHERE tenant <> '';
CREATE INDEX tock_jobs_expiring ON tock_jobs (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX tock_jobs_aborted ON tock_jobs (id) WHERE aborted AND lease IS NOT NULL;

ALTER TABLE tock_kinds
    ALTER COLUMN full_at DROP NOT NULL,
    ALTER COLUMN full_at DROP DEFAULT,
    ADD COLUMN held_until    timestamptz,
    ADD COLUMN each_running  bigint NOT NULL DEFAULT 0,
    ADD COLUMN each_every    bigint NOT NULL DEFAULT 0,
    ADD COLUMN each_burst    bigint NOT NULL DEFAULT 0,
    ADD COLUMN ordered       boolean NOT NULL DEFAULT false,
    ADD COLUMN tenant_limits boolean NOT NULL DEFAULT false,
    ADD COLUMN turn          text COLLATE "C" NOT NULL DEFAULT '';

UPDATE tock_kinds SET full_at = NULL WHERE full_at = 'epoch';

ALTER TABLE tock_repeats
    ADD COLUMN batch        text COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN after_batch  text COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN expire_after bigint,
    ADD COLUMN moved_at     timestamptz;

-- Format 2 could keep the outcome of a repeat that was deleted meanwhile.
DELETE FROM tock_repeat_outcomes o WHERE NOT EXISTS (SELECT FROM tock_repeats WHERE name = o.name);

CREATE INDEX tock_repeats_due ON tock_repeats (due_at, name);
CREATE INDEX tock_repeats_moved ON tock_repeats (moved_at) WHERE moved_at IS NOT NULL;

-- A tenant has a row while it has a rule of its own, or has spent part of a rate.
CREATE TABLE tock_tenants (
    kind        text COLLATE "C" NOT NULL,
    tenant      text COLLATE "C" NOT NULL,
    paused      boolean NOT NULL DEFAULT false,
    max_running bigint NOT NULL DEFAULT 0,
    every       bigint NOT NULL DEFAULT 0,
    burst       bigint NOT NULL DEFAULT 0,
    full_at     timestamptz,
    held_until  timestamptz,
    PRIMARY KEY (kind, tenant)
) WITH (fillfactor = 70);

CREATE INDEX tock_tenants_limited ON tock_tenants (kind, max_running) WHERE max_running > 0 OR every > 0;

-- A ticket tells claims to look at a tenant's waiting jobs, from a due time and an ID on.
CREATE TABLE tock_tickets (
    id      bigint GENERATED BY DEFAULT AS IDENTITY,
    due_at  timestamptz NOT NULL,
    job     bigint NOT NULL,
    wake_at timestamptz,                -- until then claims do not see the ticket. NULL once they do
    misses  integer NOT NULL DEFAULT 0, -- claims in a row that found the due jobs locked
    kind    text COLLATE "C" NOT NULL,
    tenant  text COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, kind, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);

CREATE INDEX tock_tickets_awake ON tock_tickets (kind, tenant) WHERE wake_at IS NULL;
CREATE INDEX tock_tickets_asleep ON tock_tickets (kind, wake_at) WHERE wake_at IS NOT NULL;

-- The settings of each kind's workers, which others heed when they prune or rescue its jobs.
CREATE TABLE tock_terms (
    kind          text COLLATE "C" NOT NULL,
    keep_finished bigint NOT NULL,
    keep_dead     bigint NOT NULL,
    max_crashes   bigint NOT NULL,
    valid_until   timestamptz NOT NULL,
    PRIMARY KEY (kind, keep_finished, keep_dead, max_crashes)
);

INSERT INTO tock_tickets (kind, tenant, due_at, job)
SELECT kind, tenant, min(due_at), 0 FROM tock_jobs WHERE state = 'waiting' AND tenant <> '' GROUP BY kind, tenant;

-- Until its own workers say how long a kind is kept, none of its jobs is pruned for 30 days.
INSERT INTO tock_terms (kind, keep_finished, keep_dead, max_crashes, valid_until)
SELECT kind, keep, keep, 0, 'epoch' FROM (
    SELECT kind, least(greatest(extract(epoch FROM now() - min(ended_at)), 0) + 30 * 86400, 36500.0 * 86400) * 1000000 AS keep
    FROM tock_jobs WHERE ended_at IS NOT NULL GROUP BY kind) kinds;

-- Whoever may use the jobs may use the newer tables in the same ways.
DECLARE
    privilege text;
    grantee   text;
BEGIN
    FOR privilege, grantee IN
        SELECT a.privilege_type, CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
        FROM pg_class c, aclexplode(coalesce(c.relacl, acldefault('r', c.relowner))) a
        WHERE c.oid = 'tock_jobs'::regclass
    LOOP
        EXECUTE format('GRANT %s ON tock_kinds, tock_tenants, tock_tickets, tock_terms, tock_repeat_outcomes TO %s', privilege, grantee);
    END LOOP;
END;
