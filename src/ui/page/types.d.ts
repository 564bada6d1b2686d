// What the server sends. Only the type checker reads this file.

type Child = Node | string | number | null | undefined | false | Child[];

type State = "pending" | "running" | "waiting" | "succeeded" | "failed" | "skipped" | "cancelled";
type Counts = Record<State | "total", number>;

interface Usage {
  calls: number;
  reused: number;
  input_tokens: number;
  output_tokens: number;
  cost_usd: number | null;
  known_cost_usd: number | null;
  unconfirmed_calls: number;
  unconfirmed_usd: number | null;
}

interface Paging extends Record<"matching" | "skipped" | "size", number> {}

/** A user's or a model's JSON, with each number as text and each object as a list of pairs. */
type Value = string | null | Value[] | Fields;

interface Fields {
  fields: [string, Value][];
}

interface Run {
  run: string;
  name: string | null;
  inputs: string;
  has_nested_failure: boolean;
  has_outdated_merge: boolean;
  sequence: number;
  parent: string | null;
  command: string;
  title: string;
  status: string;
  paused: { reason: string; message: string } | null;
  error: string | null;
  questions: { id: string; task: string; asks: Record<"question" | "context" | "suggested_answer", string> }[];
  batches: { id: string | null; status: string; calls: number; done: number; sent_at: string }[];
  tasks: Counts;
  records: Counts;
  usage: Usage;
  budget: { usd: number | null; tokens: number | null };
  started_ms: number;
  elapsed_ms: number;
}

interface Tally {
  field: string;
  values: number;
  /** Each with its count and its share. */
  choices: [string, number, string][];
  figures: [string, string][];
}

interface Answered extends Record<"task" | "question" | "answer", string> {
  is_assumed: boolean;
}

interface BuildReport {
  branch: string;
  review: string;
  subtasks: (Pick<Usage, "cost_usd" | "known_cost_usd"> & {
    id: string;
    title: string;
    status: string;
    error: string | null;
    commit: string | null;
    files: string[];
    files_outside: string[];
    kept?: string[];
    lines_added: number;
    lines_removed: number;
  })[];
}

interface Overview {
  request: string;
  result: Value;
  report: BuildReport | (Plan["check"] & { plan: string }) | null;
  task_ids: Record<string, number>;
  scores: string[];
  groups: {
    by: string;
    /** As a filter names it. */
    subject: string;
    listed: (Record<"value" | "answer_html" | "error" | "coverage", string | null> & { status: State })[];
    has_more: boolean;
  } | null;
  nested: { count: number; runs: Record<"run" | "status" | "title", string>[] };
  answered: Answered[];
  answer_html: string | null;
  artifacts: string[];
  tallies: Tally[];
  coverage: { inputs: number; covered: number } | null;
  failures: { task: number; name: string; error: string }[];
  working: { task: number | null; worker: string; name: string; started_ms: number }[];
  roles: { role: string; usage: Usage }[];
}

/** One attempt, or without `attempt` a stretch of many. */
interface Bar {
  from: number;
  to: number;
  status: string;
  waits: [number, number][];
  attempt?: number;
  name?: string;
  is_critical?: boolean;
}

interface Timeline extends Record<"from" | "to" | "length" | "attempts" | "workers", number> {
  is_bucketed: boolean;
  critical: Bar[];
  /** The place and the length of each time that is left out. */
  gaps: [number, number][];
  lanes: { worker: string; bars: Bar[] }[];
}

interface Graph {
  is_grouped: boolean;
  nodes: { task: number; name: string; role: string; tasks: Counts }[];
  edges: [number, number][];
}

interface AgentEvent extends Record<"event_id" | "kind" | "task" | "agent" | "agent_id" | "status", string> {
  session_id: string;
  subagent_type: string;
  tool_name: string | null;
  model: string | null;
  input_summary: string | null;
  output_summary: string | null;
  attempt: number;
  input_tokens: number;
  output_tokens: number;
  cost_tokens: number;
  cost_usd: number | null;
  started_ms: number;
  ended_ms: number | null;
  children: AgentEvent[];
}

interface Delegation {
  tree: AgentEvent;
  nested: NestedRun[];
  is_above_failure: boolean;
}

interface NestedRun extends Record<"run" | "title" | "status", string> {
  usage: Usage;
  elapsed_ms: number;
  delegations: Delegation[];
  has_more: boolean;
}

interface Activity {
  agents: string[];
  roles: string[];
  delegations: Delegation[];
  paging: Paging;
}

interface Tasks {
  counts: Counts;
  tasks: { task: number; name: string; state: State; gist: string | null; usage: Usage }[];
  paging: Paging;
}

interface Call {
  name: string;
  arguments: string;
}

interface Message {
  user?: string;
  assistant?: string;
  tool_use?: { text: string; calls: Call[] };
  tool_result?: { name: string; text: string };
}

interface Attempt {
  attempt: number;
  worker: string;
  status: string;
  error: string | null;
  started_ms: number;
  ended_ms: number | null;
}

interface Detail {
  run: string;
  row: FullRow | null;
  work: Work | null;
}

interface Work {
  task: Record<"name" | "role", string> &
    Record<"result" | "error", string | null> & { state: State; usage: Usage; was_reused: boolean };
  allows: Record<"cancel" | "tell" | "reassign", boolean>;
  changes: { merged?: string; unmerged?: string; fault?: string } | null;
  attempts: Attempt[];
  event: AgentEvent | null;
  input: { system?: string; messages?: Message[]; arguments?: string } | null;
  output: {
    reply?: { text: string; tool_calls?: Call[] };
    tool?: { text: string };
    review?: string;
    note?: string;
  } | null;
  error: string | null;
}

interface Field {
  name: string;
  choices: string[] | null;
  is_list: boolean;
  is_json: boolean;
}

/** What became of a row. Its outputs are in the order of the fields. */
interface Outcome {
  index: number;
  status: State;
  output: string[] | null;
  /** Only for a row that has been reviewed. */
  models_output: string[] | null;
  confidence: string | null;
  review: "unreviewed" | "confirmed" | "corrected";
  tags: string[];
  notes: string[];
  error: string | null;
}

interface FullRow extends Outcome {
  origin: string;
  fields: Field[];
  columns: { name: string; pieces: { text: string; quoted_by: string[] }[] }[];
  /** Their captions. */
  pictures: (string | null)[];
}

interface Rows {
  columns: string[];
  fields: Field[];
  /** The paths of the values that are counted, which may lie within fields. */
  tallied: string[];
  has_confidence: boolean;
  rows: (Outcome & { input: string[] })[];
  paging: Paging;
}

interface Score extends Record<"rows" | "correct" | "accuracy" | "low" | "high", number> {
  field: string;
  labels: (Record<"precision" | "recall" | "f1" | "support", number> & { label: string })[];
  confusions: { gold: string; got: string | null; rows: number }[];
  auroc: number | null;
  note: string | null;
}

interface Scores {
  scored: { scores: Score[]; notes: string[] } | null;
  /** The fields that are lists. */
  lists: string[];
  pairs: string[];
}

interface Side extends Record<"correct" | "unpaired" | "reused", number> {
  run: string;
  name: string | null;
  cost_usd: number | null;
}

interface Comparison {
  others: [string, string][];
  pairs: string[];
  fault: string | null;
  compared: {
    diff: Record<"rows" | "changed" | "scored", number> &
      Record<"fixed" | "broken", number | null> & { a: Side; b: Side; notes: string[] };
    verdict: string | null;
    columns: string[];
    fields: string[];
    rows: { index: number; change: string; values: [string, string][]; input: string[] }[];
    paging: Paging;
  } | null;
}

interface Subtask extends Record<"provides" | "needs" | "covers" | "files", string[]> {
  id: string;
  title: string;
}

interface Plan {
  phases: { name: string; tasks: Counts; usage: Usage; worked_ms: number }[];
  plan: {
    contracts: { id: string; signature: string }[];
    criteria: { id: string; text: string }[];
    subtasks: Subtask[];
  };
  specs_html: Record<string, string>;
  check: {
    validation_summary: string;
    implementation_coverage: { complete: boolean };
    issues_found: { kind: string; message: string }[];
  };
  built: Record<string, { task: number; state: State; error: string | null }>;
  answered: Answered[];
  dialogue: string | null;
  decisions: string[];
  fault: string | null;
}

interface Breakdown extends Record<"count" | "errors" | "total_seconds" | "input_tokens" | "output_tokens", number> {
  name: string;
  mean_seconds: number | null;
  p95_seconds: number | null;
  cost_usd: number | null;
  known_cost_usd: number | null;
}

interface Analytics {
  stats: Record<"agents" | "models" | "phases" | "tools", Breakdown[]> & { total: Breakdown };
  roles: Breakdown[];
  waited_ms: number;
}
