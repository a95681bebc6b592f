// What /api/ answers with, as far as the pages use it.

declare const uPlot: typeof import('./uplot/uPlot');

type Query = Record<string, string>;

type Sample = { time_ms: number } & Partial<Record<string, number>>;

interface Supervisor {
  host: string;
  pid: number;
  min_workers: number;
  max_workers: number;
  constraint: string;
  draining: boolean;
  queues: string[] | null;
  memory_limit_bytes: number | null;
  memory_available_bytes: number | null;
  workers: { running: number }[];
  holds: Record<string, { reason: string; message: string }>;
}

interface JobClass {
  handler: string;
  class: string;
  succeeded: number;
  failed: number;
  dead: number;
  duration_s: number;
}

interface Pool extends Supervisor {
  namespace: string;
  may_act: boolean;
  store_answers: boolean;
  jobs_done: number;
  plans: string[];
  reasons: Record<string, 'none' | 'intended' | 'contended' | 'stuck'>;
  classes: { rows: JobClass[]; count: number };
  samples: Sample[];
}

interface Why {
  id: string;
  state: string;
  reason: string | null;
  message: string;
}

interface Account {
  waiting: number;
  running: number;
  paused: boolean;
}

interface RateUse {
  used: number;
  most: number;
  window_ms: number;
}

/** A queue or a group. */
interface LimitedAccount extends Account {
  cost_units: number;
  concurrency_limit: number | null;
  cost_budget: number | null;
  rate_limit: RateUse | null;
  token_rate: RateUse | null;
  resumes_in_ms: number | null;
  plan: string | null;
  weight: number | null;
  sources: Partial<Record<string, string>>;
  delayed?: number;
  max_waiting?: number | null;
}

interface Obstacle {
  setting: 'paused' | 'limit' | 'budget' | 'rate' | 'token_rate';
  account: 'q' | 'g' | 'h';
  name: string;
  by: string;
  used: number;
  max: number;
  needs: number;
  reserved: number;
  window_ms: number;
}

interface WaitingJobs {
  queue: string;
  handler: string;
  jobs: number;
  is_estimate: boolean;
  waited_ms: number;
  oldest: Why;
  blockers: { obstacle: Obstacle; jobs: number }[];
}

interface Budget {
  scope: string;
  name: string;
  setting: string;
  used: number;
  limit: number;
  window_ms: number | null;
  needs?: number;
  reserved?: number;
  is_blocking?: boolean;
}

interface Fleet {
  jobs: Record<string, number>;
  queues: Record<string, Account & { claimable: number; delayed: number; oldest_waited_ms: number | null }>;
  queue_count: number;
  groups: Record<string, LimitedAccount>;
  handlers: Record<string, Account & { profile: { duration_s: number | null; peak_bytes: number | null } }>;
  supervisors: Supervisor[];
  supervisors_disagree: boolean;
  budgets: Budget[];
  waiting: WaitingJobs[];
}

interface Job {
  id: string;
  handler: string;
  queue: string;
  state: string;
  attempts: number;
  interruptions: number;
  error: string | null;
  group: string | null;
  priority: number;
  limit: number | null;
  cost: number | null;
  tokens: number | null;
  memory_bytes: number | null;
  unique: string | null;
  at_ms: number | null;
  expires_at_ms: number | null;
  debounce: string | null;
  max_delay_ms: number | null;
  order: string | null;
  pushed_at_ms: number;
  ended_at_ms: number | null;
  started_at_ms: number | null;
  host: string | null;
  concurrency_group: string | null;
  traceparent: string | null;
  progress: unknown;
  schedule: string | null;
  class: string | null;
  discard: boolean;
  run?: string | null;
  step?: string | null;
}

interface ShownBytes {
  text: string | null;
  bytes: number | null;
  is_cut: boolean;
}

interface JobDetails extends Job {
  payload: ShownBytes;
  result: ShownBytes | null;
  why: Why;
  history: { outcome: string; error: string | null; host: string | null; started_at_ms: number; ended_at_ms: number }[];
}

interface Run {
  id: string;
  workflow: string;
  status: string;
  step: string;
  error: string | null;
  guardrail: string | null;
  parent: string | null;
  queue: string | null;
  group: string | null;
  started_at_ms: number;
  ended_at_ms: number | null;
  deadline_at_ms: number | null;
  events: string[];
  signal: string | null;
  wakes_at_ms: number | null;
  items: number | null;
  items_done: number | null;
  items_failed: number | null;
  items_running: number | null;
  items_waiting: number | null;
  compensation: { total: number; succeeded: number; failed: number; dead: number; cancelled: number } | null;
}

interface EnteredStep {
  step: string;
  status: string;
  at_ms: number;
  items: number | null;
  items_failed: number | null;
  jobs: string[];
}

interface RunDetails extends Run {
  version: string;
  budget: Record<string, { limit: number | null; used: number; asked?: number }>;
  timeline: EnteredStep[];
  is_before_step: boolean;
  why: Why | null;
  on_failure_job: string | null;
  compensations: { step: string; handler: string; state: string; job: string | null; error: string | null }[];
  child_count: number;
}

/** Durations are in microseconds. */
interface Step {
  name: string;
  end: boolean;
  on: Record<string, string>;
  handler?: string;
  for_each?: string;
  start_workflows?: string;
  workflow?: string;
  on_error?: string;
  on_timeout?: string;
  timeout?: number;
  sleep?: number;
  compensate?: string;
}

interface Schedule {
  name: string;
  source: string;
  cron: string | null;
  timezone: string | null;
  every_ms: number | null;
  handler: string | null;
  workflow: string | null;
  options: Partial<Query>;
  next_at_ms: number | null;
  last_id: string | null;
  last_at_ms: number | null;
  fired: number;
  skipped: number;
  failed: number;
  skipping: boolean;
  error: string | null;
}

interface Causes {
  jobs: number;
  cause_count: number;
  is_partial: boolean;
  causes: { cause: string; count: number; example: string; last_at_ms: number; handlers: Record<string, number> }[];
}

interface BulkCount {
  done: number;
  left: number;
  objections: string[];
}

interface Rows<Row> {
  rows: Row[];
  next: string | null;
}

interface Readings {
  pool: Pool;
  fleet: Fleet;
  queue: LimitedAccount | null;
  group: LimitedAccount;
  job: JobDetails;
  jobs: Rows<Job> & { is_partial: boolean };
  causes: Causes;
  rehearsal: BulkCount & { since: string | null; until: string };
  runs: Rows<Run>;
  run: {
    run: RunDetails; steps: Step[]; children: Rows<Run>; state: ShownBytes; may_retry: boolean; may_cancel: boolean;
  };
  schedules: Rows<Schedule> & { status: { count: number; failing_count: number; failing: Schedule[] } };
}

/** What goes above the charts and below them. */
type Page = (place: { key: string; query: Query; pool: Pool }) =>
  Promise<{ title: string; above: Content[]; below?: Content[] }>;
