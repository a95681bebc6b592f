// One job.

/**
 * The last job whose large payload or result was asked for, as it was then. A refresh does not read those again.
 * @type {JobDetails | undefined}
 */
let largeJob;

ACTIONS.readLarge = async ({ id }) => {
  largeJob = await ask('job', { id, large: '1' }).catch(() => undefined);
  refresh();
};

/** @type {(title: string, shown: ShownBytes, id?: string) => HTMLElement} */
function bytesCard(title, { text, bytes, is_cut }, id = '') {
  const size = bytes === null ? 'with its run’s state' : formatBytes(bytes);
  if (text === null) return card(title, size, nothing(button(['Read it, and show the start'], 'readLarge', { id })));
  return card(title, is_cut ? `the start of ${size}` : size, text ? textBlock(title, text) : nothing('Empty.'));
}

/** @param {string} error */
const errorCard = (error, note = '') => card('Error', note, tag('div.whole', textBlock('Error', error)));

/** @param {JobDetails} job */
const historyCard = ({ history }) => history.length > 0 && card('History',
  history.length > 10 && 'the first attempt and the last ten',
  table(['Outcome', 'Started', '#Took', 'Host', 'Error'], history.map((attempt, i) => [String(i),
    statePill(attempt.outcome), timeCell(attempt.started_at_ms),
    formatSeconds((attempt.ended_at_ms - attempt.started_at_ms) / 1000), attempt.host ?? '–',
    errorEnd(attempt.error)])));

/** @param {JobDetails} job */
const jobFacts = job => facts([
  ['Handler', handlerLink(job.handler)], ['Class', classOf(job) || null], ['Queue', queueLink(job.queue)],
  ['Tenant', job.group && tenantLink(job.group)],
  ['Provider', job.concurrency_group && tenantLink(job.concurrency_group)],
  ['Pushed', formatTime(job.pushed_at_ms)], ['Started', job.started_at_ms && formatTime(job.started_at_ms)],
  ['Ended', job.ended_at_ms && formatTime(job.ended_at_ms)], ['Host', job.host],
  ['Attempts', job.attempts], ['Interruptions', job.interruptions], ['Priority', job.priority],
  ['Limit', job.limit], ['Cost', job.cost], ['Tokens', job.tokens], ['Unique key', job.unique],
  ['Memory', job.memory_bytes && formatBytes(job.memory_bytes)],
  ['Order key', job.order], ['Debounce key', job.debounce],
  ['Max delay', job.max_delay_ms === null ? null : formatSeconds(job.max_delay_ms / 1000)],
  ['At', job.at_ms === null ? null : formatTime(job.at_ms)],
  ['Expires', job.expires_at_ms === null ? null : formatTime(job.expires_at_ms)],
  ['Schedule', job.schedule && link(address('schedules', { from: job.schedule }), named(job.schedule))],
  ['Run', job.run && runLink(job.run)], ['Step', job.step], ['Trace', job.traceparent]]);

/** @type {Page} */
async function jobPage({ key: id, pool }) {
  const job = await ask('job', { id });
  /** @param {'payload' | 'result'} part */
  const shown = part => (job[part]?.text === null && largeJob?.id === id && largeJob[part]) || job[part];
  const [payload, result] = [shown('payload'), shown('result')];
  const isDeadStep = job.state === 'dead' && job.run;
  const [retry, cancel, purge] = jobButtons('chosenJobs', { ids: id }, job.state);
  const freesKey = job.state === 'dead' && (job.order || job.class);
  return {
    title: `Job ${id}`,
    above: [
      heading(['Job ', tag('code', job.id), ' ', statePill(job.state)],
        isDeadStep && linkTo('run', isDeadStep, 'Go to its run'), retry,
        freesKey ? actionButton(['Cancel'], 'chosenJobs', { action: 'cancel', ids: id }) : cancel, purge),
      job.why.reason && card('Why it waits', reasonPill(job.why.reason, pool), tag('p.why', withCode(job.why.message))),
      job.discard && card('Discard', '',
        tag('p', 'This job runs nothing. It tells the framework that a job with this payload was cancelled.')),
      job.progress !== null && card('Progress', '', textBlock('Progress', progressText(job.progress))),
      job.error && errorCard(job.error, job.state === 'failed' ? 'any retry is the framework’s, as a new job' : ''),
      card('Details', '', jobFacts(job)), historyCard(job),
      payload && bytesCard('Payload', payload, id), result && bytesCard('Result', result, id)],
  };
}
