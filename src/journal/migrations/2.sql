-- The files of rows that ganger has written, so that it can tell them from the user's own. Only hashes are kept,
-- since they outlive their runs.
CREATE TABLE exports (
    path    BLOB NOT NULL,
    content BLOB NOT NULL,
    -- That of the run's title.
    title   BLOB NOT NULL,
    PRIMARY KEY (path, content, title)
) STRICT, WITHOUT ROWID;

-- The local date. What is spent from any allowance of a folder and a day counts against all of them.
ALTER TABLE allowances ADD COLUMN day TEXT;
CREATE INDEX allowances_by_day ON allowances (folder, day);

-- What the user calls the run. Several runs may have one name, which then means the latest. A column
-- called `name` would be ambiguous in users' queries that join `tasks`.
ALTER TABLE runs ADD COLUMN run_name TEXT;
CREATE INDEX runs_by_name ON runs (run_name) WHERE run_name IS NOT NULL;

-- The workers that one transaction adds are a group, with one monitor. `tasks` already says which those are, so the
-- tables that repeated it become views, for users' own SQL. A monitor's id is that of its first worker.
DROP TRIGGER monitor_new_worker;
DROP TABLE monitored;
DROP TABLE monitors;

CREATE VIEW monitors AS
SELECT min(id) AS id, run, launch, count(*) AS expected FROM tasks WHERE role <> 'supervisor' GROUP BY run, launch;

CREATE VIEW monitored AS
SELECT min(id) OVER (PARTITION BY run, launch) AS monitor, id AS task FROM tasks WHERE role <> 'supervisor';

-- JSON lists: what the user is told about an item, and the pictures that go with it.
ALTER TABLE items ADD COLUMN notes TEXT;
ALTER TABLE items ADD COLUMN pictures TEXT;

-- Each picture is kept once, for as long as some run has it. Items and steps know it by its hash.
CREATE TABLE pictures (
    hash  TEXT PRIMARY KEY,
    bytes BLOB NOT NULL
) STRICT;

CREATE TABLE run_pictures (
    run  INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    hash TEXT NOT NULL,
    PRIMARY KEY (run, hash)
) STRICT, WITHOUT ROWID;
CREATE INDEX run_pictures_by_hash ON run_pictures (hash);

CREATE TRIGGER drop_unused_picture AFTER DELETE ON run_pictures
WHEN NOT EXISTS (SELECT 1 FROM run_pictures WHERE hash = old.hash) BEGIN
    DELETE FROM pictures WHERE hash = old.hash;
END;

-- A JSON object: what else an item's row says, such as the file that it came from.
ALTER TABLE items ADD COLUMN extras TEXT;
-- The position of an earlier item with the same prompt, whose task and output this one shares.
ALTER TABLE items ADD COLUMN same_as INTEGER;
CREATE INDEX items_by_original ON items (run, same_as) WHERE same_as IS NOT NULL;

-- The items that share a value, and the task that merges their results.
CREATE TABLE groups (
    task     INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    run      INTEGER NOT NULL,
    position INTEGER NOT NULL,
    -- JSON.
    value    TEXT NOT NULL,
    UNIQUE (run, position),
    UNIQUE (run, value)
) STRICT;

CREATE TABLE group_items (
    task      INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    position  INTEGER NOT NULL,
    -- An item leaves its group if its value is corrected, but its edge stays.
    is_member INTEGER NOT NULL,
    has_edge  INTEGER NOT NULL,
    PRIMARY KEY (task, position)
) STRICT, WITHOUT ROWID;

-- JSON objects: the columns that hold right answers, which are kept from the model; and what a person has put right.
ALTER TABLE items ADD COLUMN gold TEXT;
ALTER TABLE items ADD COLUMN correction TEXT;
CREATE INDEX items_corrected ON items (run) WHERE correction IS NOT NULL;

-- A cascade's rows in the order in which they are sampled, with the first group that has each, and the cheap answer.
CREATE TABLE draws (
    run      INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    number   INTEGER NOT NULL,
    position INTEGER NOT NULL,
    step     INTEGER NOT NULL,
    cheap    TEXT NOT NULL,
    PRIMARY KEY (run, number)
) STRICT, WITHOUT ROWID;

-- Calls that go through a provider's batch API. Their attempts, steps and reservations stay open while the run has no
-- owner. The state is `filling`, `sealed`, `creating`, `open`, `collected` or `done`, in that order, and each is
-- written before the step that it names begins.
CREATE TABLE batches (
    id          INTEGER PRIMARY KEY,
    run         INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    -- Random. The provider gets it too, so that a batch can be found after its create was lost.
    label       TEXT NOT NULL,
    -- JSON: the model, its address and its sampling options.
    settings    TEXT NOT NULL,
    state       TEXT NOT NULL DEFAULT 'filling',
    provider_id TEXT,
    calls       INTEGER NOT NULL DEFAULT 0,
    -- The calls that the provider is done with.
    done        INTEGER NOT NULL DEFAULT 0,
    sent_at     INTEGER,
    ended_at    INTEGER
) STRICT;
CREATE INDEX batches_by_run ON batches (run);

-- The state is `out`; `returned` until a worker has taken the reply, and then `read`; `failed`; or `barred`, after
-- which the task makes ordinary calls.
CREATE TABLE batch_calls (
    step  INTEGER PRIMARY KEY REFERENCES steps ON DELETE CASCADE,
    run   INTEGER NOT NULL,
    batch INTEGER NOT NULL,
    task  INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'out'
) STRICT;
CREATE INDEX batch_calls_by_task ON batch_calls (task);
CREATE INDEX batch_calls_out ON batch_calls (batch) WHERE state = 'out';
CREATE INDEX batch_calls_returned ON batch_calls (run) WHERE state = 'returned';
