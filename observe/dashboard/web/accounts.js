// Tenants, one tenant and one queue: limits, use, backlog and dead jobs.

/** Each key, with an example of its value. */
const LIMIT_KEYS = {
  plan: 'pro', concurrency_limit: '5', cost_budget: '100', rate_limit: '100/1m', token_rate: '90000/1m',
  weight: '2', max_waiting: '10000',
};

/** @type {LimitedAccount} */
const UNUSED_QUEUE = {
  waiting: 0, running: 0, delayed: 0, cost_units: 0, paused: false, resumes_in_ms: null, plan: null, weight: null,
  concurrency_limit: null, cost_budget: null, rate_limit: null, token_rate: null, sources: {},
};

ACTIONS.pause = ({ kind, name }) => askFirst({
  question: ['Pause ', named(name), '?'], verb: 'Pause',
  body: [tag('p', 'No more of its jobs start, on any supervisor. Running jobs go on.'),
    field('For how long, such as 10m. Empty: until it is resumed', 'for')],
  act: values => post('pause', { [kind]: name, ...values }).then(() => ['Paused ', named(name), '.']),
});

ACTIONS.resume = ({ kind, name }) => askFirst({
  question: ['Resume ', named(name), '?'], verb: 'Resume',
  act: () => post('resume', { [kind]: name }).then(() => ['Resumed ', named(name), '.']),
});

ACTIONS.setLimit = ({ kind, name, key, example, plans }) => askFirst({
  question: [`Set ${key} of `, named(name)], verb: 'Set',
  body: [key === 'plan'
    ? choice('Plan', 'value', [...JSON.parse(plans).map((/** @type {string} */ plan) => [plan, plan]), ['', 'none']])
    : field(`Such as ${example}. Empty: what its plan or the config says`, 'value')],
  act: values => post('limit', { [kind]: name, key, ...values })
    .then(() => [values.value ? `Set ${key} to ${values.value}.` : `Cleared ${key}.`]),
});

/** @type {(kind: string, name: string, account: LimitedAccount, pool: Pool) => HTMLElement} */
function limitsCard(kind, name, account, { plans }) {
  const budgets = budgetsOf(kind, name, account);
  const keys = Object.entries(LIMIT_KEYS).filter(([key]) => key !== (kind === 'queue' ? 'weight' : 'max_waiting'));
  return card('Limits', 'in force across the fleet', table(['Key', 'In use', 'From', ''], keys.map(([key, example]) => {
    const budget = budgets.find(each => each.setting === key);
    const plain = key === 'plan' ? account.plan ?? 'none' : key === 'weight' ? account.weight ?? 1 : 'no limit';
    return [key, tag('code', key),
      budget ? tag('ul', bar('', '', budget.used, budget.limit, budgetFigures(budget))) : named(String(plain)),
      named(account.sources[key] ?? '–'),
      (key !== 'plan' || plans.length > 0 || account.plan) && session.mayAct && tag('div.buttons', button(
        ['Set', tag('span.unseen', ` ${key}`)], 'setLimit',
        { kind, name, key, example, plans: JSON.stringify(plans) }))];
  })));
}

/** @type {(queue: string, pool: Pool) => Promise<Content>} */
async function queueWaitsCard(queue, pool) {
  const waiting = (await ask('fleet')).waiting.filter(each => each.queue === queue);
  return waiting.length > 0 && card('What holds work back', 'waiting jobs by reason',
    tag('ul.waits.rows', ...waiting.map(each => waitingItem(each, pool))));
}

/** @type {(group: string, pool: Pool) => Promise<Content>} */
async function groupWaitsCard(group, pool) {
  const { rows: [oldest], is_partial } = await ask('jobs', { group, state: 'waiting', order: 'oldest' });
  if (!oldest && !is_partial) {
    return card('As a provider', '', tag('p', 'The jobs that count against this group are not its own, so its lists ',
      'leave them out. ', link('#/', 'The overview'), ' has what they wait for.'));
  }
  const job = oldest && await ask('job', { id: oldest.id }).catch(error => {
    if (error instanceof Refusal && error.status === 404) return null;
    throw error;
  });
  return job?.why.reason && card('Why its oldest job waits', reasonPill(job.why.reason, pool),
    tag('p', jobLink(job.id), ' ', withCode(job.why.message)));
}

/** @type {(kind: 'group' | 'queue', name: string, account: LimitedAccount, pool: Pool) => ReturnType<Page>} */
async function accountPage(kind, name, account, pool) {
  const selector = { [kind]: name };
  const dead = await ask('causes', { ...selector, state: 'dead' });
  const delayed = kind === 'queue' ? { jobs: account.delayed ?? 0, is_partial: false }
    : await ask('causes', { ...selector, state: 'delayed' });
  /** @type {(state: string, tone: string, count: number, isPartial?: boolean) => HTMLElement} */
  const stateTile = (state, tone, count, isPartial) => tile(state, tone, `${formatCount(count)}${isPartial ? '+' : ''}`,
    link(address('jobs', { ...selector, state }), 'list'));
  const pause = account.resumes_in_ms ? `paused for ${formatSeconds(account.resumes_in_ms / 1000)}` : 'paused';
  return {
    title: name,
    above: [
      heading([kind === 'queue' ? 'Queue ' : 'Tenant ', named(name), ' ', account.paused && pill('warn', pause)],
        link(address('jobs', selector), 'Jobs'), kind === 'group' && link(address('runs', selector), 'Runs'),
        actionButton([account.paused ? 'Resume' : 'Pause'], account.paused ? 'resume' : 'pause', { kind, name })),
      tag('dl.tiles.four', stateTile('waiting', 'warn', account.waiting), stateTile('running', 'busy', account.running),
        stateTile('delayed', 'violet', delayed.jobs, delayed.is_partial),
        stateTile('dead', 'bad', dead.jobs, dead.is_partial)),
      account.waiting > 0 && await (kind === 'queue' ? queueWaitsCard : groupWaitsCard)(name, pool),
      limitsCard(kind, name, account, pool), causesCard(dead, { ...selector, state: 'dead' })],
  };
}

/** @type {Page} */
const tenantPage = async ({ key: name, pool }) => accountPage('group', name, await ask('group', { name }), pool);

/** @type {Page} */
const queuePage = async ({ key: name, pool }) =>
  accountPage('queue', name, await ask('queue', { name }) ?? UNUSED_QUEUE, pool);

/** @type {Page} */
async function tenantsPage() {
  const groups = Object.entries((await ask('fleet')).groups)
    .sort(([, a], [, b]) => b.running - a.running || b.waiting - a.waiting);
  return {
    title: 'Tenants',
    above: [heading(['Tenants']), card('The busiest groups', 'find any other by its name, in the field at the top',
      groups.length === 0 ? nothing(withCode('No group has work. A push names one with `queue push --group G`.'))
        : table(['Group', 'Plan', '#Waiting', '#Running', 'Limits'], groups.map(([name, group]) => [name,
          accountName(tenantLink(name), group), named(group.plan ?? '–'), formatCount(group.waiting),
          formatCount(group.running), tag('ul', ...budgetsOf('group', name, group).map(
            budget => tag('li', tag('span.faint', `${budget.setting} `), budgetFigures(budget))))])))],
  };
}
