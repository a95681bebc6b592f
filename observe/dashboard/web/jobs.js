// The dead jobs, and one job.

const DEAD_JOBS_A_PAGE = 50;

/** @param {Job[]} jobs */
const deadJobsTable = jobs => (jobs.length === 0 ? nothing('No job is dead.')
  : table(['Job', 'Handler', 'Queue', '#Attempts', 'Error'], jobs.map(job =>
    [jobLink(job.id), job.handler, job.queue, job.attempts, tag('span.error', job.error)])));

/** @type {Page} */
async function deadJobsPage(before) {
  const jobs = /** @type {Job[]} */ (await ask('dead', { before }));
  return {
    title: 'Dead jobs',
    above: [tag('h1', 'Dead jobs'),
      card(before ? 'Older' : 'The newest', withCode('`queue retry ID` revives one'), deadJobsTable(jobs),
        jobs.length === DEAD_JOBS_A_PAGE && tag('p.more', link(`#/dead/${jobs[jobs.length - 1].id}`, 'Older jobs')))],
  };
}

/** @type {(title: string, shown: ShownBytes) => HTMLElement} */
function bytesCard(title, { text, bytes, is_cut }) {
  return card(title, `${is_cut ? 'the start of ' : ''}${formatBytes(bytes)}`,
    bytes > 0 ? textBlock(title, text) : nothing('Empty.'));
}

/** @type {Page} */
async function jobPage(id, pool) {
  const job = /** @type {JobDetails} */ (await ask('job', { id }));
  return {
    title: `Job ${id}`,
    isFinal: job.state === 'succeeded' || job.state === 'cancelled',
    above: [
      tag('h1', 'Job ', tag('code', job.id), ' ', statePill(job.state)),
      card('Why', job.why.reason && reasonPill(job.why.reason, pool), tag('p.why', withCode(job.why.message))),
      card('Details', '', facts([
        ['Handler', job.handler], ['Queue', job.queue], ['Group', job.group], ['Pushed', formatTime(job.pushed_at_ms)],
        ['Attempts', job.attempts], ['Interruptions', job.interruptions], ['Priority', job.priority],
        ['Limit', job.limit], ['Cost', job.cost], ['Tokens', job.tokens], ['Unique key', job.unique],
        ['Memory', job.memory_bytes && formatBytes(job.memory_bytes)],
        ['Order key', job.order], ['Debounce key', job.debounce],
        ['Max delay', job.max_delay_ms === null ? null : formatSeconds(job.max_delay_ms / 1000)],
        ['At', job.at_ms === null ? null : formatTime(job.at_ms)],
        ['Expires', job.expires_at_ms === null ? null : formatTime(job.expires_at_ms)],
        ['Run', job.run && runLink(job.run)], ['Step', job.step]])),
      job.error && card('Error', '', textBlock('Error', job.error)),
      bytesCard('Payload', job.payload),
      job.result && bytesCard('Result', job.result)],
  };
}
