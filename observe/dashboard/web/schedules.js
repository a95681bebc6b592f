// Schedules, with their next and last firings.

ACTIONS.runSchedule = ({ name, page }) => askFirst({
  question: ['Fire ', named(name), ' now?'], verb: 'Run now',
  body: [tickBox('Even while its last firing is unfinished', 'overlap')],
  act: values => post('schedule/run', { name, ...values })
    .then(({ id }) => ['Fired ', named(name), ' as ', linkTo(page, id, tag('code', id)), '.']),
});

/** @param {Schedule} schedule */
const timingText = ({ cron, timezone, every_ms }) => (every_ms ? `every ${formatSeconds(every_ms / 1000)}`
  : tag('span', tag('code.id', cron), ' ', tag('span.faint', timezone ?? 'UTC')));

/** @param {Schedule[]} schedules */
const schedulesTable = schedules => table(
  ['Schedule', 'When', 'Starts', 'Tenant', 'Next', 'Last', '#Fired', '#Skipped', '#Failed', ''],
  schedules.map(each => {
    const page = each.workflow ? 'run' : 'job';
    return [each.name,
      tag('div', tag('strong', each.name), ' ', tag('span.faint', `from the ${each.source}`), ' ',
        each.skipping && pill('warn', 'skipping'), each.error && tag('p', errorEnd(each.error))),
      timingText(each),
      each.workflow ? link(address('runs', { workflow: each.workflow }), named(each.workflow))
        : handlerLink(each.handler ?? ''),
      tenantLink(each.options.group ?? null), timeCell(each.next_at_ms),
      each.last_id ? linkTo(page, each.last_id, timeCell(each.last_at_ms)) : '–',
      ...[each.fired, each.skipped, each.failed].map(formatCount),
      session.mayAct && tag('div.buttons', button(['Run now'], 'runSchedule', { name: each.name, page }))];
  }));

/** @type {Page} */
async function schedulesPage({ query }) {
  // A list goes on past a name, so to begin at one, it goes on past a text that sorts just before it.
  const from = [...query.from ?? ''];
  const last = from.pop()?.codePointAt(0);
  const start = last ? `${from.join('')}${String.fromCodePoint(last - 1)}\u{10ffff}` : '';
  const { rows, next, status } = await ask('schedules', { after: query.after ?? start });
  const isPaged = status.count > rows.length;
  return {
    title: 'Schedules',
    above: [heading(['Schedules']),
      isPaged && filterForm('schedules', field('From the name', 'from', { value: query.from ?? '' })),
      isPaged && status.failing_count > 0 && card('Failing',
        `${status.failing.length} of ${formatCount(status.failing_count)}`, schedulesTable(status.failing)),
      card('By name', counted(status.count, 'schedule'), rows.length > 0 ? schedulesTable(rows)
        : nothing(withCode('None here. They go under [schedules] in the config, or come by `queue schedule set`.')),
      pager('schedules', query, next))],
  };
}
