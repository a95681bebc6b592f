// The first page: what holds work back, then the fleet's queues, handlers and supervisors.

const BLOCKERS_SHOWN = 5;
const DEAD_JOBS_ON_OVERVIEW = 5;

/** @param {Fleet} fleet */
function totals({ jobs, queues, waiting }) {
  const all = Object.values(queues);
  // A queue's own figure leaves out the jobs that wait aside.
  const oldest = Math.max(0, ...all.map(queue => queue.oldest_waited_ms ?? 0), ...waiting.map(each => each.waited_ms));
  const claimable = all.reduce((sum, queue) => sum + queue.claimable, 0);
  /** @type {(state: string, tone: string, note: string) => HTMLElement} */
  const stateTile = (state, tone, note) => tile(state, tone, formatCount(jobs[state]),
    jobs[state] > 0 ? link(state === 'dead' ? '#/dead' : address('jobs', { state }), note) : note);
  const backlog = oldest > 0 ? `the oldest for ${formatSeconds(oldest / 1000)}` : 'just come';
  return tag(jobs.failed > 0 ? 'dl.tiles.six' : 'dl.tiles',
    stateTile('waiting', 'warn', jobs.waiting > 0 ? backlog : 'no backlog'),
    stateTile('running', 'busy', `${formatCount(claimable)} more within limits`),
    stateTile('delayed', 'violet', 'not due yet'),
    stateTile('succeeded', 'good', 'in all'),
    jobs.failed > 0 && stateTile('failed', 'warn', 'in all, left to frameworks'),
    stateTile('dead', 'bad', jobs.dead > 0 ? 'see why' : 'none to retry'));
}

/**
 * Tenants under one pattern wait for a limit each, so the oldest job's reason is not that of the others.
 * @param {WaitingJobs} waiting
 */
function blockerLines({ blockers, jobs, is_estimate }) {
  const shown = blockers.slice(0, BLOCKERS_SHOWN);
  const others = jobs - shown.reduce((sum, blocker) => sum + blocker.jobs, 0);
  return [
    ...shown.map(({ obstacle, jobs: count }) => tag('p.faint',
      `${is_estimate ? 'at least ' : ''}${formatCount(count)} behind `, tenantLink(obstacle.name), ': ',
      obstacle.setting === 'paused' ? 'paused' : budgetFigures(budgetOf(obstacle)))),
    others > 0 && tag('p.faint', is_estimate ? 'and more, behind these or other groups'
      : `${formatCount(others)} behind other groups`)];
}

/** @type {(waiting: WaitingJobs, pool: Pool) => HTMLElement} */
function waitingItem(waiting, pool) {
  const { oldest, blockers, queue, handler, jobs } = waiting;
  const isSpread = blockers.length > 1;
  return keyed(JSON.stringify([queue, handler, oldest.reason, blockers[0]?.obstacle.by]), tag('li',
    tag('span.figure', waiting.is_estimate ? `≈${formatShort(jobs)}` : formatCount(jobs)),
    tag('div',
      tag('p', reasonPill(oldest.reason ?? '', pool), ' ', tag('strong', handler),
        tag('span.faint', ' in ', named(queue), ' · '),
        linkTo('job', oldest.id, `oldest ${formatSeconds(waiting.waited_ms / 1000)}`)),
      ...(isSpread ? blockerLines(waiting) : [tag('p.faint', withCode(oldest.message))]))));
}

/** @type {(fleet: Fleet, pool: Pool) => HTMLElement} */
function waitingCard({ waiting, jobs }, pool) {
  const isNew = Object.values(jobs).every(count => count === 0);
  const none = isNew ? withCode('No jobs yet. Add one with `queue push HANDLER PAYLOAD`.')
    : jobs.waiting > 0 ? 'What was waiting has just started.' : 'Nothing is waiting.';
  return card('What holds work back', 'waiting jobs by reason',
    waiting.length === 0 ? nothing(none) : tag('ul.waits.rows', ...waiting.map(each => waitingItem(each, pool))));
}

/** @type {(name: Content, account: Account) => HTMLElement} */
const accountName = (name, { paused }) => tag('span', tag('strong', name), ' ', paused && pill('quiet', 'paused'));

/** @param {Fleet} fleet */
function queuesCard({ queues, queue_count }) {
  const all = Object.entries(queues);
  return card('Queues', queue_count > all.length && `the ${all.length} busiest`, all.length > 0
    ? table(['Queue', '#Waiting', '#Claimable', '#Running', '#Delayed', '#Oldest'], all.map(([name, queue]) => [
      name, accountName(queueLink(name), queue),
      ...[queue.waiting, queue.claimable, queue.running, queue.delayed].map(formatCount),
      queue.oldest_waited_ms ? formatSeconds(queue.oldest_waited_ms / 1000) : '–']))
    : nothing('Every queue is empty.'));
}

/** @param {Fleet} fleet */
function handlersCard({ handlers }) {
  const all = Object.entries(handlers);
  return card('Handlers', '', all.length > 0
    ? table(['Handler', '#Waiting', '#Running', '#Takes', '#Peak memory'], all.map(([name, handler]) => [
      name, accountName(handlerLink(name), handler), formatCount(handler.waiting), formatCount(handler.running),
      handler.profile.duration_s === null ? '–' : formatSeconds(handler.profile.duration_s),
      handler.profile.peak_bytes === null ? '–' : formatBytes(handler.profile.peak_bytes)]))
    : nothing('The config has no handlers.'));
}

/** @param {Pool} pool */
const classesCard = ({ classes: { rows, count } }) => count > 0 && card('Job classes',
  `in this pool${count > rows.length ? `; the ${rows.length} of ${count} that took the most time` : ''}`,
  table(['Class', 'Handler', '#Succeeded', '#Failed', '#Dead', '#Takes'], rows.map(each => [
    JSON.stringify([each.handler, each.class]),
    ...(each.handler === '*' ? ['all others', '–'] : [tag('strong', classLink(each.class)), handlerLink(each.handler)]),
    ...[each.succeeded, each.failed, each.dead].map(formatCount), formatSeconds(each.duration_s)])));

/** @type {(each: Supervisor, here: Pool) => [string, ...Content[]]} */
function supervisorRow(each, here) {
  const busy = each.workers.filter(worker => worker.running > 0).length;
  const { memory_available_bytes: free, memory_limit_bytes: limit } = each;
  return [`${each.host} ${each.pid}`,
    tag('div', tag('strong', each.host), tag('span.faint', ` pid ${each.pid} `),
      each.host === here.host && each.pid === here.pid && pill('quiet', 'this one'),
      each.draining && pill('warn', 'shutting down'),
      ...Object.entries(each.holds).map(([handler, { reason, message }]) => tag('p.faint',
        reasonPill(reason, here), ' Holds back ', named(handler), ': ', withCode(message)))),
    each.queues ? tag('span.names', ...each.queues.map(named)) : 'all',
    statePill(each.constraint), `${busy} of ${each.workers.length}`,
    `${each.min_workers} to ${each.max_workers}`,
    free === null || limit === null ? '–' : `${formatBytes(Math.max(0, free))} of ${formatBytes(limit)}`];
}

/** @type {(fleet: Fleet, here: Pool) => HTMLElement} */
const supervisorsCard = ({ supervisors, supervisors_disagree }, here) =>
  card('Supervisors', supervisors_disagree && pill('warn', 'configs disagree'),
    table(['Host', 'Queues', 'Size set by', '#Busy workers', '#Bounds', '#Free memory'],
      supervisors.map(each => supervisorRow(each, here))));

/** @type {Page} */
async function overviewPage({ pool }) {
  const fleet = await ask('fleet');
  // The fleet's figures may be some seconds old.
  if (!pool.store_answers) throw new Refusal(503, 'it has not answered this supervisor’s heartbeat');
  const dead = (fleet.jobs.dead > 0 ? (await ask('jobs', { state: 'dead' })).rows : []).slice(0, DEAD_JOBS_ON_OVERVIEW);
  return {
    title: 'Overview',
    above: [tag('h1.unseen', 'Overview'), totals(fleet), tag('div.pair', waitingCard(fleet, pool), budgetsCard(fleet))],
    below: [tag('div.pair', queuesCard(fleet), handlersCard(fleet)), classesCard(pool), supervisorsCard(fleet, pool),
      card('The last to die', dead.length > 0 && link('#/dead', `all ${formatCount(fleet.jobs.dead)}, by cause`),
        dead.length > 0 ? jobsTable(dead, false) : nothing('No job is dead.'))],
  };
}
