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
}

interface Run {
  run: string;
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
  until_ms: number;
}

interface Tally {
  field: string;
  counts?: Record<string, number>;
  numbers?: Record<"count" | "sum" | "min" | "max", number>;
}

interface Overview {
  request: string;
  result: unknown;
  answer_html: string | null;
  artifacts: string[];
  tallies: Tally[];
  coverage: { inputs: number; covered: number } | null;
  failures: { task: number; name: string; error: string }[];
  working: { worker: string; name: string; started_ms: number }[];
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
  lanes: { worker: string; bars: Bar[] }[];
}

interface Graph {
  is_grouped: boolean;
  nodes: { task: number; name: string; role: string; tasks: Counts }[];
  edges: [number, number][];
}

interface AgentEvent extends Record<"event_id" | "kind" | "task" | "agent" | "agent_id" | "status", string> {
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

interface Activity {
  agents: string[];
  roles: string[];
  matching: number;
  skipped: number;
  delegations: { tree: AgentEvent; role: string; nested: string[] }[];
}

type Fields = Record<string, unknown>;

interface Call {
  name: string;
  arguments: unknown;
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
  task: { name: string; role: string; state: State; result: unknown; error: string | null; usage: Usage };
  attempts: Attempt[];
  event: AgentEvent | null;
  input: { system?: string; messages?: Message[]; arguments?: unknown } | null;
  output: {
    reply?: { text: string; tool_calls?: Call[] };
    tool?: { text: string };
    review?: string;
    note?: string;
  } | null;
  error: string | null;
}

interface Rows {
  rows: { index: number; task: number | null; status: State; input: Fields; output: unknown; error: string | null }[];
  next: number | null;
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
  built: Record<string, State>;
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
