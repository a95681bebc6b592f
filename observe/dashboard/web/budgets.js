// Limits as bars. Those that hold jobs back come first, then the fullest.

const BUDGETS_SHOWN = 40;
const SCOPES = { q: 'queue', g: 'group', h: 'handler' };
const SETTINGS = {
  limit: 'concurrency_limit', budget: 'cost_budget', rate: 'rate_limit', token_rate: 'token_rate', paused: '',
};

/** @type {(obstacle: Obstacle) => Budget} */
const budgetOf = ({ account, name, setting, by, used, max, needs, reserved, window_ms }) => ({
  scope: SCOPES[account], name, used, limit: max, window_ms, reserved, is_blocking: true,
  // A job's or a step's own limit is not the account's.
  setting: setting === 'limit' && (by === '--limit' || by.includes("'s ")) ? by : SETTINGS[setting],
  needs: setting === 'budget' || setting === 'token_rate' ? needs : 0,
});

/** @type {(scope: string, name: string, account: LimitedAccount) => Budget[]} */
function budgetsOf(scope, name, account) {
  /** @type {[string, number | undefined, number | null | undefined, number?][]} */
  const all = [
    ['concurrency_limit', account.running, account.concurrency_limit],
    ['cost_budget', account.cost_units, account.cost_budget],
    ['rate_limit', account.rate_limit?.used, account.rate_limit?.most, account.rate_limit?.window_ms],
    ['token_rate', account.token_rate?.used, account.token_rate?.most, account.token_rate?.window_ms],
    ['max_waiting', account.waiting + (account.delayed ?? 0), account.max_waiting]];
  return all.flatMap(([setting, used = 0, limit, window_ms = null]) =>
    (typeof limit === 'number' ? [{ scope, name, setting, used, limit, window_ms }] : []));
}

/** @param {Budget} budget */
const budgetFigures = ({ used, limit, window_ms, needs, reserved }) => [
  `${formatCount(used)} of ${formatCount(limit)}${window_ms ? ` in ${formatSeconds(window_ms / 1000)}` : ''}`,
  reserved && `${formatCount(reserved)} reserved`, needs && `needs ${formatCount(needs)}`].filter(Boolean).join(', ');

/** @param {Budget} budget */
const budgetKey = ({ scope, name, setting }) => JSON.stringify([scope, name, setting]);

/** @param {Budget} budget */
function budgetBar(budget) {
  const { scope, name, setting, used, limit, is_blocking } = budget;
  const label = { queue: queueLink, group: tenantLink }[scope] ?? handlerLink;
  const item = bar(label(name), tag('span', `${scope} ${setting} `, is_blocking && pill('warn', 'holds jobs back')),
    used, limit, budgetFigures(budget));
  item.classList.toggle('blocking', Boolean(is_blocking));
  return keyed(budgetKey(budget), item);
}

/** @param {Fleet} fleet */
function budgetsCard({ budgets, groups, waiting }) {
  // A pattern has no use of its own: each group under it has a bar. Of two for one limit, the later knows more.
  const all = [...new Map([
    ...budgets.filter(({ scope, name }) => scope !== 'group' || !name.endsWith('*')),
    ...Object.entries(groups).flatMap(([name, group]) => budgetsOf('group', name, group)),
    ...waiting.flatMap(each => each.blockers).map(each => budgetOf(each.obstacle)).filter(each => each.setting),
  ].map(budget => [budgetKey(budget), budget])).values()];
  /** @param {Budget} budget */
  const urgency = ({ used, limit, is_blocking }) => (is_blocking ? 2 : used >= limit ? 1 : used / limit);
  // Bars with room keep their order while all fit, so that the eye can follow one.
  const coarse = all.length > BUDGETS_SHOWN ? Number : Math.floor;
  all.sort((a, b) => coarse(urgency(b)) - coarse(urgency(a)) || budgetKey(a).localeCompare(budgetKey(b)));
  const shown = all.filter((budget, i) => i < BUDGETS_SHOWN || urgency(budget) >= 1);
  return card('Budgets', shown.length < all.length ? `the fullest ${shown.length}` : 'in use across the fleet',
    shown.length > 0 ? tag('ul.bars.rows', ...shown.map(budgetBar))
      : nothing('No limit is in use. They go under ', tag('code', '[queues]'), ' and ', tag('code', '[groups]'), '.'));
}
