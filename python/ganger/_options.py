"""The commands' options as keywords. `GANGER_REWRITE=1 cargo test --lib cli::` writes this file."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TypedDict

Path = str | PathLike[str]


class SharedOptions(TypedDict, total=False):
    model: str | None
    """PROVIDER:NAME, as in openai:gpt-6-luna or ollama:qwen3; or local:REPO_OR_PATH [default: local]."""
    base_url: str | None
    """Where the provider of -m is, as its own SDK would take it."""
    key_env: str | None
    """The variable with the key to send to --base-url. Without it, none is sent there."""
    header: Mapping[str, object] | Sequence[str] | None
    """An HTTP header for the provider of -m. A value's last word may be $VARIABLE."""
    agent: str | None
    """A coding-agent CLI does the work; -m is then that CLI's own name for a model."""
    supervisor_agent: str | None
    """The agent CLI that splits and merges [default: the workers']."""
    fallback_agent: str | None
    """The agent CLI that takes over when a quota is spent, or a task keeps failing."""
    supervisor_model: str | None
    """Who splits and merges [default: the workers' model]."""
    fallback_model: str | None
    """Who gets the tasks that keep failing."""
    temperature: float | str | None
    """How much each reply may vary, from 0 to 2."""
    max_tokens: int | str | None
    """The most tokens in each reply."""
    reasoning_effort: str | None
    """none, minimal, low, medium, high, xhigh or max."""
    service_tier: str | None
    """`flex` has OpenAI or Gemini answer more slowly, at half the price."""
    context_tokens: int | str | None
    """The model's window, where it is not known."""
    price: tuple[float, ...] | str | None
    """Dollars for a million tokens in and out, for a model with no known price. Rates for cached input and for cache writes may follow."""
    batch_api: bool
    """Send a map's rows through the provider's batch API: half the price, within a day."""
    workers: int | str | None
    """The most workers at once [default: 5, or 32 for map on a hosted model]."""
    budget: float | str | None
    """A hard cap on the run's whole cost; `none` lifts it."""
    token_budget: int | str | None
    """A hard cap on the run's tokens, in and out; `none` lifts it."""
    rpm: int | str | None
    """The provider's limit on requests a minute [default: found by trying]."""
    tpm: int | str | None
    """The provider's limit on tokens a minute [default: found by trying]."""
    task_timeout: float | str | None
    """The time for one attempt [default: 30m on a provider, and otherwise 1h]."""
    retries: int | str | None
    """Further attempts after a transient error [default: 8 for a model, 2 for an agent CLI, 0 for a command]."""
    patience: float | str | None
    """How long a provider may serve nothing before the run pauses [default: 90s if rate-limited, 10s if down]."""
    max_tasks: int | str | None
    """The most tasks that a supervisor may split a request into, or that agents may start [default: 100]."""
    max_depth: int | str | None
    """How deep gangers may start gangers [default: 3]."""
    idle_timeout: float | str | None
    """How long an agent CLI may write nothing [default: 10m]."""
    max_steps: int | str | None
    """The most rounds of tool calls for one task [default: 50]."""
    allow: Sequence[str] | None
    """What workers may do beyond reading: some of write, shell and web."""
    no_sandbox: bool
    """Run workers' commands, --setup and --verify with all your own rights."""
    pass_env: Sequence[str] | None
    """Let --setup, --verify and sandboxed commands see this variable; may be repeated."""
    role_files: Sequence[str] | None
    """Markdown files that define roles, or folders of them."""
    prompts: Path | None
    """A folder of templates that replace ganger's own prompts; see `ganger prompts`."""
    pool: str | None
    """Share memory with the other runs that name this pool."""
    temporal: str | None
    """The Temporal server through which tasks reach `ganger worker`s."""
    task_queue: str | None
    """The name that the fleet's task queues start with [default: $TEMPORAL_TASK_QUEUE, or ganger]."""
    storage: str | None
    """A shared folder or s3://BUCKET/PREFIX, for large inputs and results, and for commits."""
    git_remote: str | None
    """Exchange commits through this git remote, in place of the storage."""
    signals: Path | None
    """Write a .done or .fail file in DIR/.signals for each task."""
    dry_run: bool
    """Show the tasks, the first prompt and the likely cost; spend nothing."""
    fresh: bool
    """Reuse no answers from other runs."""
    yes: bool
    """Ask nothing: take the suggested answers, and go ahead with a job that takes the embedded model hours."""
    quiet: bool
    """Show no progress, only what went wrong."""
    config: Path | None
    """Read settings from this file too."""
    name: str | None
    """Call the run this; the name then works wherever RUN does."""


class MapOptions(SharedOptions, total=False):
    fields: str | None
    """The form of each answer, as in 'sentiment: positive|negative, topics: [str], stars: int'; or @FILE."""
    reduce: str | None
    """A question about all the answers together; its answer is the result."""
    group_by: str | None
    """With --reduce: one answer for each value of this column or field."""
    where: str | None
    """Take only the records for which this SQL holds, as in \"stars <= 2 and team = 'billing'\"."""
    dedupe: bool
    """Make one call for all the records whose filled-in prompt is the same."""
    explode: str | None
    """Give a row for each member of this list in the output."""
    keep: Sequence[str] | None
    """Carry only these input columns into the output."""
    gold: Mapping[str, object] | Sequence[str] | None
    """Score a field against the right answers in this input column, which the model never sees; may be repeated."""
    tolerance: float | str | None
    """How far a number may be from the right one, as in 0.01 or 2% [default: a millionth of it]."""
    confidence: bool
    """Give each row a confidence from 0 to 1."""
    escalate: str | None
    """Have this stronger model answer the rows where the model of -m cannot be relied on."""
    agreement: float | str | None
    """With --escalate: the share of rows that must equal what that model would have said [default: 0.95]."""
    output: Path | None
    """Write the rows to a .jsonl, .csv, .xlsx or .parquet file."""
    csv_exact: bool
    """Put no ' before a cell of a .csv file, even if a spreadsheet would run it."""
    role: str | None
    """Give each record to a specialist with tools [default: none, or the one that --allow suits]."""
    batch_size: int | str | None
    """Put this many records in each call."""
    limit: int | str | None
    """Take only the first N records."""
    sample: int | str | None
    """Take N records at random, the same ones each time."""
    lines: bool
    """Take each line of a text file as a record."""
    input_format: str | None
    """csv, tsv, jsonl, json or text."""
    delimiter: str | None
    """What separates a table's cells, such as ';' or tab."""
    encoding: str | None
    """The text's encoding, such as utf-16 or windows-1252."""
    column_names: Sequence[str] | None
    """The names of the columns, for a table with no header row."""
    skip_rows: int | str | None
    """Pass over this many rows above the table."""
    sheet: str | None
    """The sheet of a workbook, by name or by number from 1; or all."""
    query: str | None
    """The SELECT that gives the records of a SQLite file [default: its only table]."""
    attach: str | None
    """Which pages of a PDF go as pictures: auto (those with no real text), always or never [default: auto]."""
    branch: str | None
    """Give each worker a worktree, and merge their work onto this branch [default for build: ganger/TITLE]."""
    base: str | None
    """Where a new branch starts [default: HEAD]."""
    setup: str | None
    """Makes each worktree usable, as in 'npm ci'."""
    copy: Sequence[str] | None
    """Copy these ignored or untracked files into each worktree, as in .env; may be repeated."""
    verify: str | None
    """Must pass on each merged state before the branch moves to it."""
    max_fixes: int | str | None
    """How often a failed check or a conflict goes back to a worker [default: 2]."""


class RunOptions(SharedOptions, total=False):
    file: Path | None
    """Run the tasks of a job file, in place of a request."""
    var: Mapping[str, object] | Sequence[str] | None
    """Set one of the job file's variables."""
    tasks: int | str | None
    """Split into exactly this many tasks."""
    single: bool
    """Do not split: give the request to one worker."""
    role: str | None
    """With --single, the specialist: general, research, code_analysis, data_processing, coder or your own."""
    branch: str | None
    """Give each worker a worktree, and merge their work onto this branch [default for build: ganger/TITLE]."""
    base: str | None
    """Where a new branch starts [default: HEAD]."""
    setup: str | None
    """Makes each worktree usable, as in 'npm ci'."""
    copy: Sequence[str] | None
    """Copy these ignored or untracked files into each worktree, as in .env; may be repeated."""
    verify: str | None
    """Must pass on each merged state before the branch moves to it."""
    max_fixes: int | str | None
    """How often a failed check or a conflict goes back to a worker [default: 2]."""


class ScoreOptions(TypedDict, total=False):
    gold: Mapping[str, object] | Sequence[str] | None
    """Score a field against the right answers in this input column, which the model never sees; may be repeated."""
    tolerance: float | str | None
    """How far a number may be from the right one, as in 0.01 or 2% [default: a millionth of it]."""


class DiffOptions(TypedDict, total=False):
    gold: Mapping[str, object] | Sequence[str] | None
    """Score a field against the right answers in this input column, which the model never sees; may be repeated."""
    tolerance: float | str | None
    """How far a number may be from the right one, as in 0.01 or 2% [default: a millionth of it]."""
    output: Path | None
    """Write the changed rows to a .jsonl, .csv, .xlsx or .parquet file."""
