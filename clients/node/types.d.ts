// Push jobs to queue, and write its warm handlers. The manual's page is docs/clients.md.

/** Such as "1h30m", or seconds. */
export type Duration = string | number;
/** RFC 3339, Unix seconds, or a Date. */
export type Time = string | number | Date;
/** An option that is null or undefined is left out. */
type Optional<T> = { [Key in keyof T]?: T[Key] | null | undefined };

export type PushOptions = Optional<{
  queue: string;
  group: string;
  concurrencyGroup: string;
  limit: number;
  cost: number;
  tokens: number;
  /** Such as "900MiB", or bytes. */
  memory: string | number;
  priority: number;
  delay: Duration;
  at: Time;
  expires: Duration | Time;
  order: string;
  debounce: string;
  maxDelay: Duration;
  unique: string;
  uniqueFor: Duration;
  traceparent: string;
}>;

/** The payload is sent as JSON, but a Buffer or Uint8Array as it is, and undefined as an empty payload. */
export type NewJob = PushOptions & { handler: string; payload?: unknown };

export type StartOptions = Optional<{
  idempotencyKey: string; group: string; queue: string; priority: number; parent: string; traceparent: string;
}>;

export type ScheduleOptions = Optional<{
  cron: string; every: Duration; timezone: string; overlap: boolean; workflow: boolean;
}>;

export type Limits = Optional<{
  plan: string; concurrencyLimit: number; costBudget: number; rateLimit: string; tokenRate: string;
  maxWaiting: number; weight: number;
}>;
export type LimitOwner = { group: string; queue?: undefined } | { queue: string; group?: undefined };
/** All that is set at run time, as text. */
export type Settings = { [Key in keyof Limits]?: string };

export interface WaitOptions {
  /** In seconds. Without it there is no limit. */
  timeout?: number;
  signal?: AbortSignal;
}

/** A job as `queue job --json` shows it, with the payload and the result as bytes. */
export interface JobRecord {
  id: string;
  handler: string;
  queue: string;
  state: "waiting" | "delayed" | "running" | "succeeded" | "failed" | "dead" | "cancelled";
  attempts: number;
  interruptions: number;
  payload: Buffer;
  result: Buffer | null;
  error: string | null;
  group: string | null;
  concurrencyGroup: string | null;
  priority: number | null;
  limit: number | null;
  cost: number | null;
  tokens: number | null;
  memoryBytes: number | null;
  reachedBytes: number | null;
  unique: string | null;
  order: string | null;
  debounce: string | null;
  maxDelayMs: number | null;
  atMs: number | null;
  expiresAtMs: number | null;
  run: string | null;
  step: string | null;
  schedule: string | null;
  scheduledAtMs: number | null;
  traceparent: string | null;
  host: string | null;
  progress: unknown;
  history: {
    outcome: string; error?: string | null; host?: string | null; startedAtMs?: number | null; endedAtMs: number;
  }[];
  pushedAtMs: number;
  startedAtMs: number | null;
  endedAtMs: number | null;
  dueInMs: number | null;
  class: string | null;
  discard: boolean;
}

export interface RunRecord {
  id: string;
  workflow: string;
  status: "running" | "waiting" | "succeeded" | "failed" | "cancelled";
  step: string | null;
  state: Record<string, unknown>;
  error: string | null;
}

/** A client of ioredis, or of node-redis. */
export type RedisClient = { callBuffer(...words: any[]): unknown } | { sendCommand(...words: any[]): unknown };

export class Client {
  /** `namespace` defaults to $QUEUE_NAMESPACE, which a handler has, and then to "queue". */
  constructor(redis: RedisClient, options?: { namespace?: string });
  /** Returns the job's id. */
  push(handler: string, payload?: unknown, options?: PushOptions): Promise<string>;
  /** Returns the ids in order. After a batch with an error it sends no more, and throws PushManyError. */
  pushMany(jobs: Iterable<NewJob>): Promise<string[]>;
  job(id: string): Promise<JobRecord>;
  /** Waits for the job, through its retries. Returns its result as parsed JSON, or with `raw` as bytes. */
  result(id: string, options: WaitOptions & { raw: true }): Promise<Buffer>;
  result<Result = any>(id: string, options?: WaitOptions & { raw?: false }): Promise<Result>;
  /** Starts a run, and returns its id. */
  start(workflow: string, state?: object, options?: StartOptions): Promise<string>;
  /** Sends an event to a run. `data` is merged into its state. */
  signal(run: string, event: string, data?: object, options?: Optional<{ step: string }>): Promise<void>;
  run(id: string): Promise<RunRecord>;
  /** Waits for the run, and returns its final state. */
  runResult(id: string, options?: WaitOptions): Promise<Record<string, unknown>>;
  /** Puts a tenant on a plan, or with null on none. */
  setPlan(group: string, plan: string | null): Promise<Settings>;
  /** Sets the keys that are given, and leaves the others. */
  setLimits(limits: LimitOwner & Limits): Promise<Settings>;
  /** Removes those keys, or without `keys` all. */
  clearLimits(what: LimitOwner & { keys?: (keyof Limits)[] }): Promise<Settings>;
  /** Pushes `job` at each firing. With `workflow`, its handler names a workflow and its payload is the state. */
  setSchedule(name: string, job: NewJob, options: ScheduleOptions): Promise<void>;
  /** Returns whether there was one. */
  removeSchedule(name: string): Promise<boolean>;
}

/** The store refused a call, or what was waited for did not come. */
export class QueueError extends Error {}
/** A bad argument, or an id that the store does not have. */
export class InputError extends QueueError {}
/** A queue is at its `max_waiting`, or a guardrail has no room for another run. */
export class FullError extends QueueError {}
/** The job or run goes on. */
export class WaitTimeout extends QueueError {}

export class JobFailed extends QueueError {
  constructor(job: JobRecord);
  job: JobRecord;
}

export class RunFailed extends QueueError {
  constructor(run: RunRecord);
  run: RunRecord;
}

export class PushManyError extends QueueError {
  constructor(ids: (string | null)[], cause: Error);
  /** Each job's id in its place, or null where the store confirmed none. */
  ids: (string | null)[];
  /** The first error. */
  cause: Error;
}

/** What a handler is called with. */
export interface Job<Payload = any> {
  id: string;
  payload: Payload;
  attempt: number;
  maxAttempts: number;
  queue: string;
  handler: string;
  group?: string;
  run?: string;
  step?: string;
  schedule?: string;
  scheduledAt?: string;
  traceparent?: string;
  /** Shows up to 2 KiB of JSON in `queue job` and the dashboard. Null clears it. */
  progress(value: unknown): void;
  /** Writes to the pool's log, with the job's id. */
  log(text: string): void;
  /** Says what the attempt has really used in all, which corrects the charge to a `token_rate`. */
  reportTokens(count: number): void;
}

/** Calls `handle` for each job, and resolves when the worker has no more. What it returns is the result. */
export function serve<Payload = any>(handle: (job: Job<Payload>) => unknown): Promise<void>;

/** Throw it when trying again is pointless. The job is dead at once. */
export class PermanentError extends Error {}

/** Throw it to have the job come back later, with no attempt used. */
export class PutOff extends Error {
  /** `pause` holds back the handler's whole group for that long. */
  constructor(seconds: number, reason?: string, options?: { pause?: boolean });
  seconds: number;
  pause: boolean;
}

export {};
