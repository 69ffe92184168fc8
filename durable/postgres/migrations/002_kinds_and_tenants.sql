-- The indexes and grants of format 2 are left to the next migration, which always follows.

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
