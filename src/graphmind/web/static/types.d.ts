// The server's answers, as far as the viewer reads them, and the types that its modules share.

type Status = "running" | "ok" | "error" | "aborted";

interface Usage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens?: number;
  reasoningTokens?: number;
  audioInputTokens?: number;
  audioOutputTokens?: number;
}

interface Failure {
  name: string;
  message: string;
  stack: string;
}

interface Run {
  id: string;
  app: string;
  status: Status;
  source: string;
  startedAt: string;
  errorCount: number;
  name?: string;
  durationMs?: number;
  durationAtLeast?: boolean;
  abortReason?: "user" | "silent";
  tokens?: Usage;
  conversationId?: string;
  incomplete?: boolean;
  firstError?: { nodeId: string; message: string; instanceId?: string };
  costUsd?: number;
  unpricedCalls?: number;
  userId?: string;
  labels?: Record<string, string | string[]>;
  project?: string;
  question?: string;
  answer?: string;
  findings?: string[];
  scores?: Record<string, number | string>;
  thumb?: number;
  replayOf?: string;
  match?: { nodeId: string; instanceId: string; snippet: string };
}

interface RunList {
  runs: Run[];
  total: number;
  totalAtLeast?: boolean;
  nextPage?: { offset: number; until: string };
  note?: string;
}

interface Score {
  name: string;
  at: string;
  value?: number;
  label?: string;
  comment?: string;
  by?: "viewer";
}

interface Figures {
  calls: number;
  errors: number;
  runs: number;
  failedRuns: number;
  tokens: Usage;
  costUsd: number | null;
  unpricedCalls: number;
  p50Ms: number | null;
  p95Ms: number | null;
  scores?: Record<string, number>;
  // From the period before.
  change?: { calls: number; errors: number; costUsd?: number; p50Ms?: number };
}

interface StatsRow extends Figures {
  key: string | null;
  // Of a conversation.
  title?: string;
  // Of a failure.
  nodeId?: string;
  message?: string;
  errorName?: string;
  firstSeen?: string;
  lastSeen?: string;
  notes?: string[];
  new?: boolean;
}

interface Stats {
  source?: string;
  by: string;
  rows: StatsRow[];
  total: Figures;
  since?: string;
  until?: string;
  rowsOmitted?: number;
  note?: string;
}

interface RunNode {
  nodeId: string;
  kind: string;
  name: string;
  parentId: string | null;
  status: Status;
  executions: number;
  durationMs: number;
  durationAtLeast?: boolean;
  errorMessage?: string;
  errorCount?: number;
  tokens?: Usage;
  costUsd?: number;
}

interface Timeline {
  run: Run;
  nodes: RunNode[];
  findings: { type: string; nodeId: string; message: string }[];
  planned: string[];
  steps: [
    string,
    number,
    number,
    number,
    number,
    Status,
    boolean,
    number,
    number,
    boolean,
    boolean,
    number,
    boolean,
    Declined,
  ][];
  // One for each distinct failure, the one that ended the run first. `node` is a place in `nodes`.
  failures: { node: number; instanceId: string; message: string; count: number; endedRun?: boolean }[];
  subjects?: Record<string, string>;
  unpausable?: string[];
  replayable?: boolean;
  // What `graphmind record` ran.
  command?: string[];
  scores?: Score[];
}

// Why a call was never run, if it was not.
type Declined = "" | "refused" | "cancelled";

interface Execution {
  id: string;
  node: RunNode;
  parent: Execution | undefined;
  depth: number;
  hasChildren: boolean;
  // What a tool call was about.
  subject: string;
  start: number;
  // From start to finish, the time paused included.
  length: number;
  paused: number;
  status: Status;
  failureArose: boolean;
  injected: boolean;
  // Its end is not known, and `length` runs to the last sign of life.
  atLeast: boolean;
  attempt: number;
  releasedUndecided: boolean;
  declined: Declined;
  tokens: number;
}

interface FixCall {
  runId: string;
  nodeId: string;
  instanceId: string;
  input: string;
}

interface Fix extends FixCall {
  at: string;
  failedInput: string;
  between: (FixCall & { status: Status })[];
}

interface KnownFailure {
  noteEntity: string;
  notes?: string[];
  workedLastTime?: Fix;
}

interface Detail {
  instanceId: string;
  startedAt: string;
  status: Status;
  durationMs: number | null;
  input: unknown;
  output: unknown;
  model?: string;
  usage?: Usage;
  error?: Failure;
  heldMs?: number;
  injected?: boolean;
  attributes?: unknown;
  durationAtLeast?: boolean;
  attempt?: number;
  releasedUndecided?: boolean;
  finishReason?: string;
  timeToFirstTokenMs?: number;
  inputContent?: Content;
  outputContent?: Content;
}

// What the server found in a payload.
interface Content {
  messages?: Message[];
  rest?: unknown;
  media?: Media[];
}

interface Message {
  role: string;
  parts: Part[];
  name?: string;
  finishReason?: string;
  rest?: unknown;
}

interface Media {
  type: "media";
  kind: "image" | "file";
  mediaType?: string;
  name?: string;
  data?: string;
  url?: string;
}

type Part =
  | { type: "text" | "reasoning"; text: string }
  | { type: "tool_call"; name?: string; id?: string; arguments: unknown }
  | { type: "tool_result"; name?: string; id?: string; result: unknown; isError?: boolean; media?: Media[] }
  | { type: "data"; value: unknown }
  | Media;

interface TranscriptEntry {
  type: "system" | "user" | "assistant" | "reasoning" | "tool" | "media" | "data" | "error" | "change";
  nodeId: string;
  instanceId: string;
  runId?: string;
  agent?: string;
  depth?: number;
  text?: string;
  role?: string;
  name?: string;
  arguments?: unknown;
  result?: unknown;
  value?: unknown;
  error?: string;
  media?: Media[];
  cutOff?: boolean;
  // Of a tool call that has not ended.
  status?: Status;
}

interface Transcript {
  runs: { id: string; status: Status }[];
  entries: TranscriptEntry[];
  note?: string;
}

type DetailLoader = (instanceId: string) => Promise<Detail | undefined>;

interface Divergence {
  nodeId: string;
  field: "input" | "execution" | "output" | "error" | "model" | "settings" | "status";
  path: string;
  a: unknown;
  b: unknown;
  missing?: "a" | "b";
  diff?: string;
  instanceA: string | null;
  instanceB: string | null;
}

interface Comparison {
  firstDivergence: Divergence | null;
  earlierOutput?: Divergence;
  differences?: Divergence[];
  differencesOmitted?: boolean;
  uncompared?: number;
  added: { nodeId: string; executions: number }[];
  gone: { nodeId: string; executions: number }[];
  changes: {
    nodeId: string;
    status?: { a: Status; b: Status };
    tokens?: { a: number; b: number };
    durationMs?: { a: number; b: number };
  }[];
  note?: string;
}

type Point = "before" | "after" | "error";

interface Breakpoint {
  id: string;
  app: string | null;
  kind: string | null;
  name: string | null;
  point: Point;
  unpausable?: boolean;
  step?: boolean;
}

interface Pause {
  id: string;
  runId: string;
  app: string;
  nodeId: string;
  instanceId: string;
  point: Point;
  since: string;
  input: unknown;
  output: unknown;
  error: Failure | null;
  attempt?: number;
  // A generator has yielded `output` already, so an injected value comes after it.
  appends?: boolean;
}

interface Debugging {
  breakpoints: Breakpoint[];
  step: boolean;
  // null stands for every app.
  stepApps?: (string | null)[];
  // Those that ended with the previous server.
  dropped?: Breakpoint[];
  pauses: Pause[];
}

interface ServerStatus {
  file: string;
  personalFile: string | null;
  privateFile: string | null;
  database: string;
  baseUrl: string;
  commandOptions: string;
  // A line for a shell, unless the database is the default one.
  chooseDatabase: string;
  readOnly: boolean;
  deletesRuns: boolean;
}

interface Page {
  element: HTMLElement;
  // Fetches and draws: when the page opens, and whenever a store that it watches changes.
  load(): Promise<void>;
  watches: ("runs" | "memory" | "debug")[];
  // Follows a change of address within the page. Without it, the page is loaded again.
  moved?(): void;
  // Whether it shows something that is running.
  live?(): boolean;
  // The app that it is about.
  app?(): string | undefined;
  keys?: Record<string, () => void>;
}

type Child = Node | string | number | false | null | undefined | Child[];
type XY = { x: number; y: number };
