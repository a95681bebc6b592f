// Workflow runs, and one run with its steps and guardrails.

const RUNS_A_PAGE = 50;

/** @param {string} id */
const runLink = id => link(`#/run/${encodeURIComponent(id)}`, tag('code', id));

/** @param {Run[]} runs */
const runsTable = runs => table(['Run', 'Workflow', 'Status', 'Step', 'Started', 'Error'], runs.map(run =>
  [runLink(run.id), run.workflow, statePill(run.status), run.step, formatTime(run.started_at_ms),
    run.error ? tag('span.error', run.error) : '–']));

/** @type {Page} */
async function runsPage(after) {
  const runs = /** @type {Run[]} */ (await ask('runs', { after }));
  return {
    title: 'Workflow runs',
    above: [tag('h1', 'Workflow runs'),
      card(after ? 'Older' : 'The newest', '',
        runs.length > 0 ? runsTable(runs) : nothing(withCode('No runs. Start one with `queue workflow start NAME`.')),
        runs.length === RUNS_A_PAGE && tag('p.more', link(`#/runs/${runs[runs.length - 1].id}`, 'Older runs')))],
  };
}

/** @param {RunDetails} run at whose step it stands */
function standingNotes(run) {
  const until = run.wakes_at_ms ? ` until ${formatTime(run.wakes_at_ms)}` : '';
  return [
    run.items !== null && `${run.items_done} of ${run.items} items done, ${run.items_failed} failed, `
      + `${run.items_running} running, ${run.items_waiting} waiting`,
    run.status === 'waiting' && (run.events.length > 0 ? `takes ${run.events.join(', ')}` : 'sleeps') + until];
}

/** @type {(name: string, status: string, notes: Content[], time: string) => HTMLElement} */
const stepItem = (name, status, notes, time) => tag(`li.${TONES[status] ?? 'warn'}`,
  tag('span', tag('strong', name), ' ',
    status !== 'succeeded' && pill(TONES[status] ?? 'warn', status.replace('_', ' ')), ' ',
    tag('span.faint', ...notes.filter(Boolean).flatMap((note, i) => (i > 0 ? [' · ', note] : [note])))),
  tag('span.faint', time));

/** @param {RunDetails} run */
function stepsCard(run) {
  const entered = run.timeline.map((step, i) => {
    const next = run.timeline[i + 1];
    const end = next?.at_ms ?? run.ended_at_ms;
    const notes = next || run.is_before_step || run.status === 'succeeded'
      ? [step.items !== null && `${step.items} items`, step.items_failed !== null && `${step.items_failed} failed`]
      : standingNotes(run);
    return stepItem(step.step, step.status, [...notes, step.jobs.length > 0 && jobLink(step.jobs[0])],
      end ? formatSeconds((end - step.at_ms) / 1000) : `since ${formatTime(step.at_ms)}`);
  });
  return card('Steps', 'in the order that they were entered',
    tag('ol.steps', ...entered, run.is_before_step && stepItem(run.step, run.status, ['not entered'], '')));
}

/** @type {(name: string) => (amount: number) => string} */
function guardrailFormat(name) {
  if (name === 'deadline') return milliseconds => formatSeconds(milliseconds / 1000);
  return name.endsWith('bytes') ? formatBytes : formatCount;
}

/** @param {RunDetails} run */
const guardrailsCard = run => card('Guardrails', '', tag('ul.bars', ...Object.entries(run.budget).map(
  ([name, { used, limit, asked }]) => {
    const format = guardrailFormat(name);
    const tripped = asked !== undefined
      && pill('bad', name === 'deadline' ? 'tripped' : `tripped: asked for ${format(asked)}`);
    return bar(name, tripped, limit === null ? 0 : used, limit ?? 1,
      limit === null ? `${format(used)}, no limit` : `${format(used)} of ${format(limit)}`);
  })));

/** @param {RunDetails} run */
const compensationsCard = ({ compensation, compensations }) => compensation && card('Compensations',
  `${compensation.succeeded} of ${compensation.total} done`,
  table(['Undoes', 'Handler', 'State', 'Job', 'Error'], compensations.map(({ step, handler, state, job, error }) =>
    [step, handler, statePill(state), job ? jobLink(job) : '–', error ? tag('span.error', error) : '–'])));

/** @type {Page} */
async function runPage(id) {
  const { run, state } = /** @type {{run: RunDetails, state: ShownBytes}} */ (await ask('run', { id }));
  return {
    title: `Run ${id}`,
    above: [
      tag('h1', 'Run ', tag('code', run.id), ' ', statePill(run.status)),
      run.error && card('Error', '', textBlock('Error', run.error)),
      card('Details', '', facts([
        ['Workflow', run.workflow], ['Version', run.version], ['Queue', run.queue], ['Group', run.group],
        ['Started', formatTime(run.started_at_ms)], ['Ended', run.ended_at_ms && formatTime(run.ended_at_ms)],
        ['Deadline', run.deadline_at_ms && formatTime(run.deadline_at_ms)],
        ['Started by', run.parent && runLink(run.parent)],
        ['On failure', run.on_failure_job && jobLink(run.on_failure_job)]])),
      run.why && card('Waits for', '', tag('p', jobLink(run.why.id), ` ${run.why.message}`)),
      tag('div.pair', stepsCard(run), guardrailsCard(run)),
      compensationsCard(run),
      run.child_count > 0 && card('Runs that it started', `${run.children.length} of ${formatCount(run.child_count)}`,
        runsTable(run.children)),
      bytesCard('State', state)],
  };
}
