// What /api/ answers with, as far as the pages use it.

declare const uPlot: typeof import('./uplot/uPlot');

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

interface Pool extends Supervisor {
  namespace: string;
  reasons: Record<string, 'none' | 'intended' | 'contended' | 'stuck'>;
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

interface Budget {
  scope: string;
  name: string;
  setting: string;
  used: number;
  limit: number;
  window_ms: number | null;
  fullest: string;
}

interface Fleet {
  jobs: Record<string, number>;
  queues: Record<string, Account & { claimable: number; delayed: number; oldest_waited_ms: number | null }>;
  handlers: Record<string, Account & { profile: { duration_s: number | null; peak_bytes: number | null } }>;
  supervisors: Supervisor[];
  supervisors_disagree: boolean;
  budgets: Budget[];
  waiting: { queue: string; handler: string; jobs: number; is_estimate: boolean; waited_ms: number; oldest: Why }[];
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
  run?: string | null;
  step?: string | null;
}

interface ShownBytes {
  text: string;
  bytes: number;
  is_cut: boolean;
}

interface JobDetails extends Job {
  payload: ShownBytes;
  result: ShownBytes | null;
  why: Why;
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
  wakes_at_ms: number | null;
  items: number | null;
  items_done: number | null;
  items_failed: number | null;
  items_running: number | null;
  items_waiting: number | null;
  compensation: { total: number; succeeded: number; dead: number; cancelled: number } | null;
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
  children: Run[];
  child_count: number;
}

/** What goes above the charts and below them. A page that `isFinal` cannot change, and is not refreshed. */
type Page = (key: string, pool: Pool) => Promise<{ title: string; above: Content[]; below?: Content[]; isFinal?: boolean }>;
