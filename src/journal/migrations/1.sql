-- Times are milliseconds since the Unix epoch. Money is billionths of a US dollar.

-- "gang", by which other tools can tell the file.
PRAGMA application_id = 0x67616E67;

CREATE TABLE runs (
    key          INTEGER PRIMARY KEY AUTOINCREMENT,
    id           TEXT NOT NULL UNIQUE,
    -- The ids of the runs that it is nested in, from the top, and its own, each followed by a slash.
    lineage      TEXT NOT NULL,
    -- What started it, if anything did. A parent that is not in this store is external.
    parent_event   TEXT,
    parent_session TEXT,
    parent_agent   TEXT,
    parent_is_external INTEGER NOT NULL DEFAULT 0,
    -- The W3C trace context that it was started with.
    traceparent  TEXT,
    -- JSON: the limits on it and on all the runs nested in it.
    cap          TEXT,
    -- The folder of the MCP server that started it, if one did.
    served_in    TEXT,
    title        TEXT NOT NULL,
    folder       TEXT NOT NULL,
    fingerprint  BLOB,
    -- JSON: the expander's kind, version and parameters.
    pattern      TEXT NOT NULL,
    -- JSON: what the front end needs to continue the run. Never a key.
    settings     TEXT NOT NULL,
    -- 'importing' and 'deleting' runs are hidden, and swept away if their owner dies.
    phase        TEXT NOT NULL CHECK (phase IN ('importing', 'ready', 'deleting')),
    status       TEXT NOT NULL,
    pause        TEXT,
    result       TEXT,
    -- JSON: the error that stopped an owner in the background.
    error        TEXT,
    delivered    INTEGER NOT NULL DEFAULT 0,
    created_at   INTEGER NOT NULL,
    -- When an owner last took it up.
    begun_at     INTEGER
) STRICT;
CREATE INDEX runs_by_fingerprint ON runs (fingerprint);
CREATE INDEX runs_by_lineage ON runs (lineage);
CREATE INDEX runs_running ON runs (key) WHERE status = 'running';

-- The sequence goes up with every transaction on a run, so that a watcher can tell when to look again.
CREATE TABLE changes (
    run        INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    sequence   INTEGER NOT NULL DEFAULT 0,
    updated_at INTEGER NOT NULL
) STRICT;

-- What a pattern has learnt while running, such as the size of a model's window.
CREATE TABLE facts (
    run   INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    name  TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (run, name)
) STRICT, WITHOUT ROWID;

-- Requests from other processes, for the run's owner.
CREATE TABLE commands (
    id         INTEGER PRIMARY KEY,
    run        INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    command    TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    handled_at INTEGER
) STRICT;
CREATE INDEX commands_by_run ON commands (run);

CREATE TABLE tasks (
    id          INTEGER PRIMARY KEY,
    run         INTEGER NOT NULL REFERENCES runs DEFERRABLE INITIALLY DEFERRED,
    name        TEXT NOT NULL,
    role        TEXT NOT NULL,
    kind        TEXT NOT NULL,
    spec        TEXT NOT NULL,
    priority    INTEGER NOT NULL,
    -- The sequence number of the transaction that added it. 0 for the import, which is published as a whole.
    launch      INTEGER NOT NULL,
    state       TEXT NOT NULL DEFAULT 'pending',
    -- The needs that have not settled.
    unmet       INTEGER NOT NULL DEFAULT 0,
    -- The end of its backoff.
    not_before  INTEGER,
    -- The items whose outcome this task decides.
    items       INTEGER NOT NULL DEFAULT 0,
    -- Goes up when the task is reopened, so that it starts afresh.
    round       INTEGER NOT NULL DEFAULT 0,
    -- Unless it failed only for want of steps or retries.
    keeps_history INTEGER NOT NULL DEFAULT 0,
    attempts    INTEGER NOT NULL DEFAULT 0,
    failures    INTEGER NOT NULL DEFAULT 0,
    on_fallback INTEGER NOT NULL DEFAULT 0,
    result      TEXT,
    error       TEXT
) STRICT;
CREATE INDEX tasks_by_state ON tasks (run, state);
CREATE INDEX tasks_by_run ON tasks (run);
CREATE INDEX tasks_ready ON tasks (run, priority DESC)
    WHERE state = 'pending' AND unmet = 0 AND not_before IS NULL;
CREATE INDEX tasks_backing_off ON tasks (run, not_before) WHERE not_before IS NOT NULL;

-- The workers that one transaction adds are a group, with a monitor that knows their ids and their number.
CREATE TABLE monitors (
    id       INTEGER PRIMARY KEY,
    run      INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    launch   INTEGER NOT NULL,
    expected INTEGER NOT NULL,
    UNIQUE (run, launch)
) STRICT;

CREATE TABLE monitored (
    monitor INTEGER NOT NULL REFERENCES monitors ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    task    INTEGER NOT NULL,
    PRIMARY KEY (monitor, task)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER monitor_new_worker AFTER INSERT ON tasks WHEN new.role <> 'supervisor' BEGIN
    INSERT INTO monitors (run, launch, expected) VALUES (new.run, new.launch, 0) ON CONFLICT DO NOTHING;
    UPDATE monitors SET expected = expected + 1 WHERE run = new.run AND launch = new.launch;
    INSERT INTO monitored VALUES ((SELECT id FROM monitors WHERE run = new.run AND launch = new.launch), new.id);
END;

CREATE TABLE questions (
    run         INTEGER NOT NULL,
    number      INTEGER NOT NULL,
    task        INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    question    TEXT NOT NULL,
    context     TEXT NOT NULL,
    suggestion  TEXT NOT NULL,
    answer      TEXT,
    is_assumed  INTEGER NOT NULL DEFAULT 0,
    asked_at    INTEGER NOT NULL,
    answered_at INTEGER,
    PRIMARY KEY (run, number),
    UNIQUE (task, question)
) STRICT;

CREATE TABLE edges (
    task     INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    position INTEGER NOT NULL,
    source   INTEGER NOT NULL,
    need     TEXT NOT NULL,
    PRIMARY KEY (task, position, source)
) STRICT, WITHOUT ROWID;
CREATE INDEX edges_by_source ON edges (source, need);

-- Input records. An item is in the state of its task, and has that task's result unless it has its own.
CREATE TABLE items (
    run      INTEGER NOT NULL REFERENCES runs,
    position INTEGER NOT NULL,
    origin   TEXT NOT NULL,
    input    TEXT NOT NULL,
    task     INTEGER,
    output   TEXT,
    UNIQUE (run, position)
) STRICT;

CREATE TABLE attempts (
    id         INTEGER PRIMARY KEY,
    task       INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    round      INTEGER NOT NULL,
    -- The hash of the work. A later attempt at the same work goes on from this one's steps.
    work       BLOB NOT NULL,
    worker     TEXT NOT NULL,
    -- The agent CLI that did it, if one did. A command has neither that nor a model.
    agent      TEXT,
    model      TEXT,
    status     TEXT NOT NULL DEFAULT 'running',
    error      TEXT,
    started_at INTEGER NOT NULL,
    ended_at   INTEGER
) STRICT;
CREATE INDEX attempts_by_task ON attempts (task);

-- A step is a 'model_call', a 'tool_call', a 'review' of an answer, a 'phase' of an agent CLI's work, which may
-- be the parent of others, or a 'checkpoint' to go on from.
CREATE TABLE steps (
    id         INTEGER PRIMARY KEY,
    attempt    INTEGER NOT NULL REFERENCES attempts ON DELETE CASCADE,
    parent     INTEGER,
    kind       TEXT NOT NULL,
    status     TEXT NOT NULL DEFAULT 'running',
    input      TEXT,
    output     TEXT,
    error      TEXT,
    started_at INTEGER NOT NULL,
    ended_at   INTEGER
) STRICT;
CREATE INDEX steps_by_attempt ON steps (attempt);

-- One entry for each step that may cost money. It is 'held' at its worst case before the call is sent,
-- then 'confirmed' by the reported usage, 'void' if nothing was billed, or left 'unconfirmed'.
CREATE TABLE ledger (
    step               INTEGER PRIMARY KEY REFERENCES steps ON DELETE CASCADE,
    run                INTEGER NOT NULL,
    role               TEXT NOT NULL,
    state              TEXT NOT NULL DEFAULT 'held',
    answered           INTEGER NOT NULL DEFAULT 0,
    reserved_tokens    INTEGER NOT NULL,
    input_tokens       INTEGER NOT NULL DEFAULT 0,
    cached_tokens      INTEGER NOT NULL DEFAULT 0,
    cache_write_tokens INTEGER NOT NULL DEFAULT 0,
    output_tokens      INTEGER NOT NULL DEFAULT 0,
    reasoning_tokens   INTEGER NOT NULL DEFAULT 0,
    -- NULL where the price is unknown.
    cost               INTEGER
) STRICT;

CREATE INDEX ledger_held ON ledger (run) WHERE state = 'held';

-- An attempt that is out with a fleet, where it may outlive the run's owner. What it holds in the ledger stays held
-- until an owner hears its end or forfeits it.
CREATE TABLE leases (
    attempt   INTEGER PRIMARY KEY REFERENCES attempts ON DELETE CASCADE,
    run       INTEGER NOT NULL,
    -- No worker has heard of any later step of the attempt.
    last_step INTEGER NOT NULL,
    -- JSON: what the next owner needs to follow it.
    state     TEXT NOT NULL
) STRICT;

-- Answers that other runs may reuse. `ordinal` counts identical requests within a run.
CREATE TABLE answers (
    key     BLOB NOT NULL,
    run     INTEGER NOT NULL,
    ordinal INTEGER NOT NULL,
    task    INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    value   TEXT NOT NULL,
    UNIQUE (key, run, ordinal)
) STRICT;
CREATE INDEX answers_by_task ON answers (task);

-- Counters, kept by triggers so that no write can forget them and no reader has to count.
--
-- SQLite copies each page that a statement with a trigger changes, if that statement could be undone alone. An error
-- undoes our whole transaction, so the busiest statements say OR FAIL, and their triggers avoid upserts and
-- immediate foreign keys.

CREATE TABLE counts (
    run   INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    state TEXT NOT NULL,
    tasks INTEGER NOT NULL,
    items INTEGER NOT NULL,
    PRIMARY KEY (run, state)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER count_new_run AFTER INSERT ON runs BEGIN
    INSERT INTO counts SELECT new.key, column1, 0, 0 FROM
        (VALUES ('pending'), ('running'), ('waiting'), ('succeeded'), ('failed'), ('skipped'), ('cancelled'));
END;

CREATE TRIGGER count_new_task AFTER INSERT ON tasks BEGIN
    UPDATE counts SET tasks = tasks + 1, items = items + new.items WHERE run = new.run AND state = new.state;
END;

CREATE TRIGGER count_changed_task AFTER UPDATE OF state, items ON tasks BEGIN
    UPDATE counts SET tasks = tasks - 1, items = items - old.items WHERE run = old.run AND state = old.state;
    UPDATE counts SET tasks = tasks + 1, items = items + new.items WHERE run = new.run AND state = new.state;
END;

CREATE TABLE spending (
    run                INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    role               TEXT NOT NULL,
    calls              INTEGER NOT NULL DEFAULT 0,
    reused             INTEGER NOT NULL DEFAULT 0,
    input_tokens       INTEGER NOT NULL DEFAULT 0,
    cached_tokens      INTEGER NOT NULL DEFAULT 0,
    output_tokens      INTEGER NOT NULL DEFAULT 0,
    reasoning_tokens   INTEGER NOT NULL DEFAULT 0,
    cost               INTEGER NOT NULL DEFAULT 0,
    unpriced_calls     INTEGER NOT NULL DEFAULT 0,
    unconfirmed_calls  INTEGER NOT NULL DEFAULT 0,
    unconfirmed_tokens INTEGER NOT NULL DEFAULT 0,
    unconfirmed_cost   INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run, role)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER total_closed_entry AFTER UPDATE OF state ON ledger
WHEN old.state = 'held' AND new.state IN ('confirmed', 'unconfirmed') BEGIN
    INSERT INTO spending (run, role) VALUES (new.run, new.role) ON CONFLICT DO NOTHING;
    UPDATE spending SET
        calls = calls + new.answered,
        input_tokens = input_tokens + new.input_tokens,
        cached_tokens = cached_tokens + new.cached_tokens,
        output_tokens = output_tokens + new.output_tokens,
        reasoning_tokens = reasoning_tokens + new.reasoning_tokens,
        cost = cost + coalesce(new.cost, 0),
        unpriced_calls = unpriced_calls + (new.cost IS NULL),
        unconfirmed_calls = unconfirmed_calls + (new.state = 'unconfirmed'),
        unconfirmed_tokens = unconfirmed_tokens + (new.state = 'unconfirmed') * new.reserved_tokens,
        unconfirmed_cost = unconfirmed_cost + (new.state = 'unconfirmed') * coalesce(new.cost, 0)
    WHERE run = new.run AND role = new.role;
END;

-- A budget that runs share with no run above them: one for each start of an MCP server. It keeps its own totals,
-- so that deleting a run gives nothing back.
CREATE TABLE allowances (
    key          INTEGER PRIMARY KEY AUTOINCREMENT,
    folder       TEXT NOT NULL,
    -- JSON, as in `runs`.
    cap          TEXT NOT NULL,
    spent_cost   INTEGER NOT NULL DEFAULT 0,
    spent_tokens INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE allowance_runs (
    run          INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    allowance    INTEGER NOT NULL REFERENCES allowances,
    -- It comes from a run that this one is nested in.
    is_inherited INTEGER NOT NULL,
    PRIMARY KEY (run, allowance)
) STRICT, WITHOUT ROWID;
CREATE INDEX allowance_runs_by_allowance ON allowance_runs (allowance);

CREATE TRIGGER draw_on_allowances AFTER UPDATE ON spending
WHEN EXISTS (SELECT 1 FROM allowance_runs WHERE run = new.run) BEGIN
    UPDATE allowances SET
        spent_cost = spent_cost + new.cost - old.cost,
        spent_tokens = spent_tokens + new.input_tokens + new.output_tokens + new.unconfirmed_tokens
            - old.input_tokens - old.output_tokens - old.unconfirmed_tokens
    WHERE key IN (SELECT allowance FROM allowance_runs WHERE run = new.run);
END;

CREATE INDEX runs_by_parent ON runs (parent_event) WHERE parent_event IS NOT NULL;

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
            SELECT coalesce(input ->> '$.messages[0].user', input ->> '$.arguments.command') FROM steps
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
        coalesce(steps.input ->> '$.messages[#-1].user', steps.input ->> '$.arguments.command',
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

-- Shared memory. Only notes are stored: the entries for tasks, results and failures are read from `tasks`.

-- The runs that share a named pool. Any other run has a pool of its own.
CREATE TABLE pool_runs (
    run  INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    pool TEXT NOT NULL
) STRICT;
CREATE INDEX pool_runs_by_pool ON pool_runs (pool);

CREATE TABLE notes (
    id         INTEGER PRIMARY KEY,
    -- It is in a named pool, or else in the own pool of the run `owner`, and goes with that run.
    pool       TEXT,
    owner      INTEGER REFERENCES runs ON DELETE CASCADE,
    author     TEXT NOT NULL,
    content    TEXT NOT NULL,
    -- JSON: a list of strings.
    tags       TEXT NOT NULL,
    importance REAL NOT NULL,
    segment    TEXT NOT NULL,
    -- The run's id and the task's name, which a note in a named pool outlives.
    from_run   TEXT,
    from_task  TEXT,
    created_at INTEGER NOT NULL,
    CHECK ((pool IS NULL) <> (owner IS NULL))
) STRICT;
CREATE INDEX notes_by_pool ON notes (owner, pool);

-- The tasks that were in a pool when it was cleared, and the round whose outcome they had by then, if any.
CREATE TABLE forgotten (
    task  INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    round INTEGER
) STRICT;
