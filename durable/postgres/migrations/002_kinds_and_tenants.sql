-- Workers of format 1 keep running on this format, so it only adds columns with
-- defaults, and replaces an index only by one that serves them as well.

-- From here on, version is the oldest format that may still connect.
ALTER TABLE tock_schema
    ADD COLUMN format  integer NOT NULL DEFAULT 1,    -- of the tables
    ADD COLUMN indexed boolean NOT NULL DEFAULT true; -- the format's indexes are complete

-- A waiting job that has a tenant is in the state 'waiting_turn'. That keeps each
-- sort of job out of the other's indexes.
ALTER TABLE tock_jobs
    ADD COLUMN aborted  boolean NOT NULL DEFAULT false, -- while it ran; it is then superseded too
    ADD COLUMN tenant   text COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN worker   text NOT NULL DEFAULT '',       -- of the latest run
    ADD COLUMN repeat   text COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN meta     bytea,
    ADD COLUMN failures bytea;

ALTER TABLE tock_leases ADD COLUMN format integer NOT NULL DEFAULT 1; -- of the worker that took it

ALTER TABLE tock_repeats
    ADD COLUMN tenant  text COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN meta    bytea,
    ADD COLUMN problem bytea; -- why a worker could not fire it

-- These are apart from tock_repeats so that storing a result never waits for a firing.
CREATE TABLE tock_repeat_outcomes (
    name         text COLLATE "C" PRIMARY KEY,
    job          bigint NOT NULL,
    finished_at  timestamptz NOT NULL,
    succeeded_at timestamptz,      -- when a job was last done
    failures     integer NOT NULL, -- since then
    error        bytea
);

-- A kind has a row once it has been paused or limited. A zero sets no bound.
CREATE TABLE tock_kinds (
    kind        text COLLATE "C" PRIMARY KEY,
    paused      boolean NOT NULL DEFAULT false,
    max_running bigint NOT NULL DEFAULT 0,
    every       bigint NOT NULL DEFAULT 0,           -- microseconds to earn one start
    burst       bigint NOT NULL DEFAULT 0,
    full_at     timestamptz NOT NULL DEFAULT 'epoch' -- when the whole burst will be saved up
);

-- Raising the version keeps workers of format 1 from connecting. This trigger
-- keeps those that are already connected from breaking a pause or a limit. It
-- runs at the end of their claim, and so sees the jobs that they are taking.
CREATE FUNCTION tock_check_format_1_claim() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    restricted text;
BEGIN
    SELECT k.kind INTO restricted FROM tock_kinds k
    WHERE (k.paused OR k.max_running > 0 OR k.every > 0) AND EXISTS (
        SELECT FROM tock_jobs WHERE state = 'running' AND kind = k.kind AND lease = NEW.id OFFSET 0);
    IF FOUND THEN
        RAISE 'the kind "%" has a pause or a limit, which this worker would ignore: upgrade it', restricted;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER tock_format_1_claim AFTER INSERT ON tock_leases
    FOR EACH ROW WHEN (NEW.format = 1) EXECUTE FUNCTION tock_check_format_1_claim();

-- Whoever may use the jobs may use the new tables in the same ways, and raise the version.
DO $$
DECLARE
    privilege text;
    grantee   text;
BEGIN
    FOR privilege, grantee IN
        SELECT a.privilege_type, CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
        FROM pg_class c, aclexplode(coalesce(c.relacl, acldefault('r', c.relowner))) a
        WHERE c.oid = 'tock_jobs'::regclass
    LOOP
        EXECUTE format('GRANT %s ON tock_kinds, tock_repeat_outcomes TO %s', privilege, grantee);
        IF privilege = 'INSERT' THEN
            EXECUTE format('GRANT UPDATE (version) ON tock_schema TO %s', grantee);
        END IF;
    END LOOP;
END $$;

-- Indexes. Each statement is one line, and on a large table it runs concurrently.

CREATE INDEX tock_jobs_tenant_turns ON tock_jobs (kind, tenant, due_at, id) WHERE state = 'waiting_turn';
-- "lease IS NULL" holds for all of these jobs. A statement leaves it out to rule this index out.
CREATE INDEX tock_jobs_tenant_waiting ON tock_jobs (kind, due_at, id) WHERE state = 'waiting_turn' AND lease IS NULL;
CREATE INDEX tock_jobs_tenant ON tock_jobs (tenant, id) WHERE tenant <> '';
CREATE INDEX tock_jobs_finished_key ON tock_jobs (key, kind, id) WHERE key <> '' AND state IN ('done', 'dead', 'canceled');
CREATE INDEX tock_jobs_retrying ON tock_jobs (kind) WHERE attempts > 0 AND state IN ('waiting', 'waiting_turn');
CREATE INDEX tock_jobs_aborted ON tock_jobs (id) WHERE aborted AND lease IS NOT NULL;
CREATE INDEX tock_jobs_running_kind ON tock_jobs (kind, lease) WHERE state = 'running';
CREATE INDEX tock_jobs_finished_kind ON tock_jobs (state, finished_at, kind) WHERE finished_at IS NOT NULL;
CREATE INDEX tock_repeats_next_name ON tock_repeats (next_at, name);
DROP INDEX tock_jobs_running;
DROP INDEX tock_jobs_finished;
DROP INDEX tock_repeats_next;
