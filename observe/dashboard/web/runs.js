// Workflow runs, and one run with its steps and guardrails.

const RUN_STATUSES = ['running', 'waiting', 'succeeded', 'failed', 'cancelled'];

/** @param {Run[]} runs */
const runsTable = runs => table(['Run', 'Workflow', 'Status', 'Step', 'Tenant', 'Started', 'Error'], runs.map(run =>
  [run.id, runLink(run.id), named(run.workflow), statePill(run.status), named(run.step), tenantLink(run.group),
    timeCell(run.started_at_ms), errorEnd(run.error)]));

/** @type {Page} */
async function runsPage({ query }) {
  const none = Object.keys(query).length > 0 ? 'No run matches.'
    : withCode('No runs. Start one with `queue workflow start NAME`.');
  return {
    title: 'Workflow runs',
    above: [heading(['Workflow runs']),
      filterForm('runs', choice('Status', 'status', anyOf(RUN_STATUSES), query.status),
        field('Workflow', 'workflow', { value: query.workflow ?? '' }),
        field('Tenant (group)', 'group', { value: query.group ?? '' })),
      await unlessBadInput(async () => {
        const { rows, next } = await ask('runs', query);
        return card('Runs', 'newest first', rows.length > 0 ? runsTable(rows) : nothing(none),
          pager('runs', query, next));
      })],
  };
}

/** @param {RunDetails} run at whose step it stands */
function standingNotes(run) {
  const until = run.wakes_at_ms ? ` until ${formatTime(run.wakes_at_ms)}` : '';
  return [
    run.items !== null && `${run.items_done} of ${run.items} items done, ${run.items_failed} failed, `
      + `${run.items_running} running, ${run.items_waiting} waiting`,
    run.status === 'waiting' && tag('span', run.events.length > 0 ? 'takes ' : 'sleeps',
      ...run.events.flatMap((event, i) => [i > 0 && ' or ', named(event)]), until)];
}

/** @type {(name: string, status: string, notes: Content[], time: string) => HTMLElement} */
const stepItem = (name, status, notes, time) => tag(`li.${TONES[status] ?? 'warn'}`,
  tag('span', tag('strong', name), ' ', statePill(status), ' ',
    tag('span.faint', ...notes.filter(Boolean).flatMap((note, i) => (i > 0 ? [' · ', note] : [note])))),
  tag('span.faint', time));

/** @type {(run: RunDetails, steps: Step[]) => HTMLElement} */
function timelineCard(run, steps) {
  const entered = run.timeline.map((step, i) => {
    const next = run.timeline[i + 1];
    const end = next?.at_ms ?? run.ended_at_ms;
    const notes = next || run.is_before_step || run.status === 'succeeded'
      ? [step.items !== null && counted(step.items, 'item'), step.items_failed && `${step.items_failed} failed`]
      : standingNotes(run);
    // The handler and the group spare the store a look at everyone else's jobs.
    const { handler } = steps.find(each => each.name === step.step) ?? {};
    const jobs = (step.items ?? 1) === 1 ? step.jobs.length > 0 && jobLink(step.jobs[0])
      : handler && link(address('jobs', { run: run.id, step: step.step, handler, group: run.group ?? undefined }),
        'its jobs');
    return keyed(`${step.at_ms} ${step.step}`, stepItem(step.step, step.status, [...notes, jobs],
      end ? formatSeconds((end - step.at_ms) / 1000) : `since ${formatTime(step.at_ms)}`));
  });
  return card('Timeline', 'steps as they were entered',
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
  }), !run.budget.deadline && bar('deadline', '', 0, 1, 'none')));

/** @param {RunDetails} run */
const compensationsCard = ({ compensation, compensations }) => compensation && card('Compensations',
  `${compensation.succeeded} of ${compensation.total} done`,
  table(['Undoes', 'Handler', 'State', 'Job', 'Error'], compensations.map(({ step, handler, state, job, error }) =>
    [job ?? step, named(step), named(handler), statePill(state), job ? jobLink(job) : '–', errorEnd(error)])));

ACTIONS.signal = ({ id, step, event }) => askFirst({
  question: ['Send ', named(event), ' to this run?'], verb: 'Signal',
  body: [field('A JSON object to merge into its state', 'data', { placeholder: '{}' })],
  act: values => post('run/signal', { id, step, event, ...values }).then(() => ['Sent ', named(event), '.']),
});

ACTIONS.retryRun = ({ id }) => askFirst({
  question: ['Retry this run?'], verb: 'Retry',
  body: [tag('p', 'It resumes at its step, and repeats nothing that has finished.'),
    tickBox('Take the guardrails of the current config', 'latest')],
  act: values => post('run/retry', { id, ...values }).then(() => ['Retried the run.']),
});

ACTIONS.cancelRun = ({ id }) => askFirst({
  question: ['Cancel this run?'], verb: 'Cancel the run', isFinal: true,
  body: [tag('p', 'Its jobs and the runs that it started are cancelled with it.')],
  act: () => post('run/cancel', { id }).then(() => ['Cancelled the run.']),
});

/** @type {Page} */
async function runPage({ key: id, query }) {
  const { run, steps, state, children, may_retry, may_cancel } = await ask('run', { ...query, id });
  const events = run.ended_at_ms || run.signal ? [] : run.events;
  return {
    title: `Run ${id}`,
    above: [
      heading(['Run ', tag('code', run.id), ' ', statePill(run.status)],
        ...events.map(event => actionButton(['Signal ', named(event)], 'signal', { id, step: run.step, event })),
        may_retry && actionButton(['Retry'], 'retryRun', { id }),
        may_cancel && actionButton(['Cancel'], 'cancelRun', { id })),
      run.error && errorCard(run.error),
      card('Details', '', facts([
        ['Workflow', link(address('runs', { workflow: run.workflow }), named(run.workflow))], ['Version', run.version],
        ['Queue', run.queue && queueLink(run.queue)], ['Tenant', run.group && tenantLink(run.group)],
        ['Started', formatTime(run.started_at_ms)], ['Ended', run.ended_at_ms && formatTime(run.ended_at_ms)],
        ['Deadline', run.deadline_at_ms && formatTime(run.deadline_at_ms)], ['Kept signal', run.signal],
        ['Started by', run.parent && runLink(run.parent)],
        ['On failure', run.on_failure_job && jobLink(run.on_failure_job)]])),
      run.why && card('Waits for', '', tag('p', jobLink(run.why.id), ' ', withCode(run.why.message))),
      keyed('steps', tag('div.pair', card('Graph', 'the steps that it started with', runGraph(run, steps)),
        tag('div.stack', timelineCard(run, steps), guardrailsCard(run)))),
      compensationsCard(run),
      run.child_count > 0 && card('Runs that it started', `${children.rows.length} of ${formatCount(run.child_count)}`,
        runsTable(children.rows), pager(`run/${id}`, query, children.next)),
      bytesCard('State', state)],
  };
}
