-- Each ALTER reads the whole schema again, so they come while it is smallest.
DROP VIEW agent_events;
DROP TRIGGER monitor_new_worker;
DROP TABLE monitored;
DROP TABLE monitors;

-- The local date. What is spent from any allowance of a folder and a day counts against all of them.
ALTER TABLE allowances ADD COLUMN day TEXT;
-- What the user calls the run. Several runs may have one name, which then means the latest. A column
-- called `name` would be ambiguous in users' queries that join `tasks`.
ALTER TABLE runs ADD COLUMN run_name TEXT;
-- JSON lists: what the user is told about an item, and the pictures that go with it.
ALTER TABLE items ADD COLUMN notes TEXT;
ALTER TABLE items ADD COLUMN pictures TEXT;
-- A JSON object: what else an item's row says, such as the file that it came from.
ALTER TABLE items ADD COLUMN extras TEXT;
-- The position of an earlier item with the same prompt, whose task and output this one shares.
ALTER TABLE items ADD COLUMN same_as INTEGER;
-- JSON objects: the columns that hold right answers, which are kept from the model; and what a person has put right.
ALTER TABLE items ADD COLUMN gold TEXT;
ALTER TABLE items ADD COLUMN correction TEXT;
-- See `frames`.
ALTER TABLE steps ADD COLUMN frame INTEGER;
ALTER TABLE steps ADD COLUMN framed TEXT;

CREATE INDEX allowances_by_day ON allowances (folder, day);
CREATE INDEX runs_by_name ON runs (run_name) WHERE run_name IS NOT NULL;
CREATE INDEX items_by_original ON items (run, same_as) WHERE same_as IS NOT NULL;
CREATE INDEX items_corrected ON items (run) WHERE correction IS NOT NULL;

-- An answer's `value` is empty for as long as it is its task's result.
CREATE TRIGGER keep_answer BEFORE UPDATE OF result ON tasks WHEN old.result IS NOT NULL BEGIN
    UPDATE answers SET value = old.result WHERE task = old.id AND value = '';
END;

-- The files of rows that ganger has written, so that it can tell them from the user's own. Only hashes are kept,
-- since they outlive their runs.
CREATE TABLE exports (
    path    BLOB NOT NULL,
    content BLOB NOT NULL,
    -- That of the run's title.
    title   BLOB NOT NULL,
    PRIMARY KEY (path, content, title)
) STRICT, WITHOUT ROWID;

-- The workers that one transaction adds are a group, with one monitor. `tasks` already says which those are, so the
-- tables that repeated it become views, for users' own SQL. A monitor's id is that of its first worker.
CREATE VIEW monitors AS
SELECT min(id) AS id, run, launch, count(*) AS expected FROM tasks WHERE role <> 'supervisor' GROUP BY run, launch;

CREATE VIEW monitored AS
SELECT min(id) OVER (PARTITION BY run, launch) AS monitor, id AS task FROM tasks WHERE role <> 'supervisor';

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

-- What many of a run's requests begin and end with. Such a call's step has no `input`, but a frame and the text
-- that goes inside it.
CREATE TABLE frames (
    id   INTEGER PRIMARY KEY,
    run  INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    head TEXT NOT NULL,
    tail TEXT NOT NULL
) STRICT;
CREATE INDEX frames_by_run ON frames (run);

CREATE VIEW step_inputs AS
SELECT id AS step, coalesce(input, (SELECT head || framed || tail FROM frames WHERE frames.id = frame)) AS whole
FROM steps;

-- For users' own SQL: a 'delegation' for each attempt at a task, and a 'tool_use' for each phase and step in it.
-- An event's id holds its run's, since rows' ids are used again after a deletion, and in other stores.
-- It must work in SQLite 3.38. A GROUP BY or a window in it would keep a query on one run from using indexes.
CREATE VIEW agent_events AS
SELECT
    event_id,
    parent_event_id,
    session_id,
    worker AS agent_id,
    coalesce(parent_agent, 'coordinator') AS parent_agent_id,
    iif(kind = 'delegation', 'delegation', 'tool_use') AS event_type,
    coalesce(agent, role) AS subagent_type,
    tool_name,
    substr(input, 1, 200) AS input_summary,
    substr(output, 1, 200) AS output_summary,
    model,
    iif(status = 'interrupted', 'failed', status) AS status,
    input_tokens + output_tokens AS cost_tokens,
    (ended_at - started_at) / 1000.0 AS execution_duration_seconds,
    strftime('%Y-%m-%dT%H:%M:%fZ', started_at / 1000.0, 'unixepoch') AS created_at,
    strftime('%Y-%m-%dT%H:%M:%fZ', coalesce(ended_at, started_at) / 1000.0, 'unixepoch') AS updated_at,
    task,
    attempt,
    kind,
    coalesce(agent, iif(model IS NULL, 'command', 'model')) AS agent,
    input_tokens,
    output_tokens,
    cost / 1e9 AS cost_usd,
    parent_is_external,
    started_at AS started_ms,
    ended_at AS ended_ms
FROM (
    SELECT
        runs.id AS session_id, runs.parent_agent, tasks.name AS task, tasks.role,
        attempts.id AS attempt, attempts.worker, attempts.agent,
        'attempt-' || attempts.id || '-' || runs.id AS event_id,
        runs.parent_event AS parent_event_id,
        runs.parent_is_external,
        'delegation' AS kind,
        NULL AS tool_name,
        tasks.name || coalesce(': ' || (
            SELECT coalesce(whole ->> '$.messages[0].user', input ->> '$.arguments.command')
            FROM steps JOIN step_inputs ON step = id
            WHERE attempt = attempts.id AND CASE steps.kind
                WHEN 'model_call' THEN 1
                WHEN 'phase' THEN input ->> 'name' = 'execute'
                WHEN 'tool_call' THEN input ->> 'name' = 'command' END
            ORDER BY id LIMIT 1), '') AS input,
        -- The task's result is that of its latest attempt alone.
        iif(attempts.status <> 'completed', attempts.error, coalesce(
            iif(attempts.id = (SELECT max(id) FROM attempts AS latest WHERE latest.task = tasks.id),
                tasks.result ->> '$', NULL),
            (SELECT output ->> '$.reply.text' FROM steps
             WHERE attempt = attempts.id AND steps.kind IN ('model_call', 'phase')
                AND output ->> '$.reply.text' IS NOT NULL
             ORDER BY id DESC LIMIT 1))) AS output,
        attempts.model,
        attempts.status,
        (SELECT coalesce(sum(input_tokens), 0) FROM steps JOIN ledger ON step = steps.id
         WHERE attempt = attempts.id) AS input_tokens,
        (SELECT coalesce(sum(output_tokens), 0) FROM steps JOIN ledger ON step = steps.id
         WHERE attempt = attempts.id) AS output_tokens,
        (SELECT iif(max(cost IS NULL OR ledger.state = 'held'), NULL, total(cost))
         FROM steps JOIN ledger ON step = steps.id WHERE attempt = attempts.id) AS cost,
        attempts.started_at,
        attempts.ended_at
    FROM runs JOIN tasks ON tasks.run = runs.key JOIN attempts ON attempts.task = tasks.id

    UNION ALL

    -- Only agent CLIs write their phases. Those of other workers follow from the times of their steps.
    SELECT
        session_id, parent_agent, task, role, attempt, worker, agent,
        'attempt-' || attempt || '-' || session_id || '-' || phase,
        'attempt-' || attempt || '-' || session_id,
        0,
        'phase',
        phase,
        NULL,
        iif(phase = reached, error, NULL),
        model,
        iif(phase = reached, status, 'completed'),
        0,
        0,
        0,
        CASE phase WHEN 'initialise' THEN started_at WHEN 'execute' THEN first_start
            ELSE coalesce(last_end, ended_at) END,
        CASE phase WHEN reached THEN ended_at WHEN 'execute' THEN last_end
            ELSE coalesce(first_start, ended_at) END
    FROM (
        SELECT
            runs.id AS session_id, runs.parent_agent, tasks.name AS task, tasks.role,
            attempts.id AS attempt, attempts.worker, attempts.agent, attempts.model, attempts.status,
            attempts.error, attempts.started_at, attempts.ended_at,
            opening.started_at AS first_start,
            closing.ended_at AS last_end,
            phases.column1 AS phase,
            CASE
                WHEN review.id IS NOT NULL THEN 'process_result'
                WHEN opening.id IS NULL THEN 'initialise'
                WHEN attempts.status = 'running' THEN 'execute'
                WHEN attempts.status <> 'completed' AND closing.status <> 'completed' THEN 'execute'
                ELSE 'process_result'
            END AS reached
        FROM runs JOIN tasks ON tasks.run = runs.key JOIN attempts ON attempts.task = tasks.id
        LEFT JOIN steps AS opening ON opening.id = (
            SELECT id FROM steps WHERE attempt = attempts.id AND kind IN ('model_call', 'tool_call')
            ORDER BY id LIMIT 1)
        LEFT JOIN steps AS closing ON closing.id = (
            SELECT id FROM steps WHERE attempt = attempts.id AND kind IN ('model_call', 'tool_call')
            ORDER BY ended_at DESC, id DESC LIMIT 1)
        LEFT JOIN steps AS review ON review.id = (
            SELECT id FROM steps WHERE attempt = attempts.id AND kind = 'review')
        CROSS JOIN (VALUES ('initialise'), ('execute'), ('process_result')) AS phases
        WHERE attempts.agent IS NULL
    )
    WHERE phase IN ('initialise', reached) OR phase = 'execute' AND first_start IS NOT NULL

    UNION ALL

    SELECT
        runs.id, runs.parent_agent, tasks.name, tasks.role, attempts.id, attempts.worker, attempts.agent,
        'step-' || steps.id || '-' || runs.id,
        coalesce('step-' || steps.parent || '-' || runs.id, 'attempt-' || attempts.id || '-' || runs.id || CASE
            WHEN attempts.agent IS NOT NULL THEN ''
            WHEN steps.kind = 'review' THEN '-process_result'
            ELSE '-execute' END),
        0,
        steps.kind,
        coalesce(steps.input ->> 'name', steps.kind),
        coalesce((SELECT whole ->> '$.messages[#-1].user' FROM step_inputs WHERE step = steps.id),
            steps.input ->> '$.arguments.command',
            steps.input -> 'arguments', steps.input ->> 'model'),
        -- A running tool's output is only what would stand if it never ended.
        iif(steps.status = 'running', NULL, coalesce(
            steps.error,
            nullif(steps.output ->> '$.reply.text', ''),
            (SELECT 'calls ' || group_concat(value ->> 'name', ', ')
             FROM json_each(steps.output, '$.reply.tool_calls')),
            steps.output ->> '$.tool.text',
            steps.output ->> 'review',
            steps.output ->> 'note')),
        coalesce(iif(attempts.agent IS NULL, NULL, steps.input ->> 'model'), attempts.model),
        steps.status,
        coalesce(ledger.input_tokens, 0),
        coalesce(ledger.output_tokens, 0),
        CASE WHEN ledger.step IS NULL THEN 0 WHEN ledger.state <> 'held' THEN ledger.cost END,
        steps.started_at,
        steps.ended_at
    FROM runs JOIN tasks ON tasks.run = runs.key JOIN attempts ON attempts.task = tasks.id
    JOIN steps ON steps.attempt = attempts.id
    LEFT JOIN ledger ON ledger.step = steps.id
    WHERE steps.kind <> 'checkpoint'
);
