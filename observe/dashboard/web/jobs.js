// Jobs that match a selector, dead jobs by cause, and acting on either.

const JOB_STATES = ['waiting', 'delayed', 'running', 'succeeded', 'failed', 'dead', 'cancelled'];
const SELECTOR_KEYS = ['state', 'queue', 'handler', 'class', 'group', 'error', 'cause', 'run', 'step', 'since',
  'until'];

/** @type {Record<string, {verb: string, past: string, states: string[], note: string}>} */
const JOB_ACTIONS = {
  retry: { verb: 'Retry', past: 'Retried', states: ['dead'], note: 'A retried job starts again at its first attempt.' },
  cancel: { verb: 'Cancel', past: 'Cancelled', states: ['waiting', 'delayed', 'running'],
    note: 'A job that is running is stopped. This cannot be undone.' },
  purge: { verb: 'Purge', past: 'Purged', states: JOB_STATES,
    note: 'A purged job is deleted with its payload, and stopped if it is running. This cannot be undone.' },
};

/** @type {(words: string[]) => [string, string][]} */
const anyOf = words => ['', ...words].map(word => [word, word || 'any']);

/** @type {(query: Query) => Query} */
const selectorIn = query => Object.fromEntries(Object.entries(query).filter(([key]) => SELECTOR_KEYS.includes(key)));

const tickedBoxes = () => [.../** @type {NodeListOf<HTMLInputElement>} */ (
  document.querySelectorAll('.rows input:checked'))];

/** @type {(count: BulkCount, fate: string) => Content} */
const objectionsText = ({ left, objections }, fate) => left > 0 && tag('span', ` ${counted(left, 'job')} ${fate}`,
  ...(objections.length > 0 ? [': ', withCode(objections[0])] : []), objections.length > 1 ? ', and the like.' : '.');

/** @type {(action: string, count: number, body: Content[], act: () => Promise<BulkCount>) => void} */
function askAboutJobs(action, count, body, act) {
  const { verb, past, note } = JOB_ACTIONS[action];
  if (count === 0) return void askFirst({ question: [`There is no job to ${action}.`], body });
  askFirst({
    question: [`${verb} ${counted(count, 'job')}?`], body: [...body, tag('p', note)],
    verb: `${verb} ${formatCount(count)}`, isFinal: action !== 'retry',
    act: () => act().then(done => [`${past} ${counted(done.done, 'job')}.`, objectionsText(done, 'stayed')]),
  });
}

ACTIONS.chosenJobs = ({ action, ids }) =>
  askAboutJobs(action, ids.split(' ').length, [], () => post('jobs/chosen', { action, ids }));

ACTIONS.matchingJobs = async ({ action, ...selector }) => {
  const counting = askFirst({ question: ['Counting…'] });
  const isWanted = () => dialog.open && counting.isConnected;
  try {
    const count = await ask('rehearsal', { action, ...selector });
    const fixed = { ...selector, until: count.until, ...(count.since && { since: count.since }) };
    const scope = Object.keys(selector).length > 0 ? facts(Object.entries(selector).map(
      ([key, value]) => [key, named(value || 'none')])) : tag('p', 'Of every queue, handler and tenant.');
    if (!isWanted()) return;
    askAboutJobs(action, count.done, [scope, count.left > 0 && tag('p', objectionsText(count, 'would stay'))],
      () => post('jobs/matching', { action, ...fixed }));
  } catch (error) {
    if (isWanted()) askFirst({ question: ['The jobs could not be counted.'], body: [tag('p.error', String(error))] });
  }
};

ACTIONS.listedJobs = ({ action, ...selector }) => {
  const ids = tickedBoxes().map(box => box.value).join(' ');
  return ids ? ACTIONS.chosenJobs({ action, ids }) : ACTIONS.matchingJobs({ action, ...selector });
};

/** @type {(name: string, values: Query, state?: string) => Content[]} */
const jobButtons = (name, values, state) => Object.entries(JOB_ACTIONS).map(([action, { verb, states }]) =>
  (!state || states.includes(state)) && actionButton([verb], name, { action, ...values }));

const scopeText = () => (tickedBoxes().length > 0 ? `${formatCount(tickedBoxes().length)} ticked` : 'All that match');

byId('main').addEventListener('change', () => byId('scope')?.replaceChildren(scopeText()));

/** @param {unknown} progress */
const progressText = progress => (typeof progress === 'string' ? progress : JSON.stringify(progress));

/** @param {string} name */
const classLink = name => link(address('jobs', { class: name }), named(name));

/** @param {Job} job */
const classOf = job => job.class !== null && tag('span.class', job.discard && pill('quiet', 'discard of'), ' ',
  classLink(job.class));

/** @type {(jobs: Job[], hasBoxes: boolean) => HTMLElement} */
const jobsTable = (jobs, hasBoxes) => table(
  ['Job', 'State', jobs.some(job => job.class !== null) ? 'Handler and class' : 'Handler', 'Queue', 'Tenant',
    '#Attempts', 'Ended or pushed', 'Error or progress'],
  jobs.map(job => [job.id,
    tag('span.id', hasBoxes && element('input', { type: 'checkbox', value: job.id, 'aria-label': `Tick ${job.id}` }),
      jobLink(job.id)),
    statePill(job.state),
    job.class === null ? named(job.handler) : tag('div', named(job.handler), classOf(job)),
    named(job.queue), tenantLink(job.group), job.attempts, timeCell(job.ended_at_ms ?? job.pushed_at_ms),
    job.progress === null ? errorEnd(job.error)
      : tag('code', progressText(job.progress).slice(0, ERROR_LINE_LENGTH))]));

/** @type {(page: string, query: Query, ...first: Content[]) => HTMLElement} */
function selectorForm(page, query, ...first) {
  /** @type {(label: string, name: string, placeholder?: string) => HTMLElement} */
  const text = (label, name, placeholder = '') => field(label, name, { value: query[name] ?? '', placeholder });
  const narrowed = ['cause', 'run', 'step'].filter(key => key in query).map(key => tag('p.narrowed',
    element('input', { type: 'hidden', name: key, value: query[key] }),
    tag('span.faint', `Only the ${key} `), tag('code', named(query[key] || 'none')), ' ',
    link(address(page, { ...query, [key]: undefined, after: undefined }), 'any')));
  return filterForm(page, ...narrowed, ...first, text('Queue', 'queue'), text('Handler', 'handler'),
    text('Class', 'class'), text('Tenant (group)', 'group'), text('Error contains', 'error'),
    text('Since', 'since', '2h, or a time'), text('Until', 'until', '30m, or a time'));
}

/** @type {Page} */
async function jobsPage({ query }) {
  return {
    title: 'Jobs',
    above: [heading(['Jobs']),
      selectorForm('jobs', query, choice('State', 'state', anyOf(JOB_STATES), query.state),
        choice('Order', 'order', [['', 'newest first'], ['oldest', 'oldest first']], query.order)),
      await unlessBadInput(async () => {
        const { rows, next, is_partial } = await ask('jobs', query);
        const none = is_partial ? 'None so far.' : query.after ? 'The jobs that were here have moved on.'
          : 'No job matches.';
        return keyed('jobs', tag('section.card',
          is_partial && keyed('partial', tag('p.partial', 'The search stopped early, so jobs may be missing here. ',
            'Narrow the filter, or ', link(address('jobs', { ...query, whole: '1' }), 'search them all'), '.')),
          session.mayAct && rows.length > 0 && keyed('toolbar', tag('div.toolbar',
            element('h2', { id: 'scope' }, scopeText()),
            tag('div.buttons', ...jobButtons('listedJobs', selectorIn(query), query.state)))),
          rows.length > 0 ? jobsTable(rows, session.mayAct) : nothing(none),
          pager('jobs', query, next)));
      })],
  };
}

/** @type {(counts: Causes, selector: Query) => HTMLElement} */
function causesCard({ causes, jobs, cause_count, is_partial }, selector) {
  const summary = tag('span', `${counted(jobs, 'job')}, ${counted(cause_count, 'cause')}`,
    cause_count > causes.length && `; the ${causes.length} most frequent`,
    is_partial && tag('span', '; the count stopped early: ',
      link(address('dead', { ...selector, whole: '1' }), 'count all')));
  const none = is_partial ? 'None so far.' : 'No dead job matches.';
  return card('Dead jobs by cause', (jobs > 0 || is_partial) && summary, jobs === 0 ? nothing(none)
    : table(['Cause', '#Jobs', 'Handlers', 'Latest', ''], causes.map(({ cause, count, handlers, ...latest }) => [cause,
      link(address('jobs', { ...selector, cause }), tag('span.error', cause || 'no error')),
      `${formatCount(count)}${is_partial ? '+' : ''}`, tag('span.names', ...Object.keys(handlers).map(named)),
      linkTo('job', latest.example, timeCell(latest.last_at_ms)),
      session.mayAct && tag('div.buttons', ...jobButtons('matchingJobs', { ...selector, cause }, 'dead'))])));
}

/** @type {Page} */
async function deadJobsPage({ query }) {
  const selector = { ...selectorIn(query), state: 'dead' };
  return {
    title: 'Dead jobs',
    above: [
      heading(['Dead jobs'], link(address('jobs', selector), 'As a list'),
        ...jobButtons('matchingJobs', selector, 'dead')),
      selectorForm('dead', query),
      await unlessBadInput(async () => causesCard(await ask('causes', { ...query, ...selector }), selector))],
  };
}
