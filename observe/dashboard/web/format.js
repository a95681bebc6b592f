// Numbers, spans and states as people read them.

const SHORT_NUMBER = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

/** @param {number} count */
const formatCount = count => count.toLocaleString('en');

/** @param {number} value */
const formatShort = value => SHORT_NUMBER.format(value);

/**
 * @param {number} value
 * @param {[number, string][]} units the largest first
 */
function inUnits(value, units) {
  const [size, name] = units.find(([least]) => value >= least) ?? units[units.length - 1];
  return value === 0 ? '0' : `${Number((value / size).toPrecision(3))} ${name}`;
}

/** @param {number} seconds */
const formatSeconds = seconds =>
  inUnits(seconds, [[86400, 'd'], [3600, 'h'], [60, 'min'], [1, 's'], [1e-3, 'ms'], [1e-6, 'µs']]);

/** @param {number} bytes */
const formatBytes = bytes =>
  inUnits(bytes, [[2 ** 40, 'TiB'], [2 ** 30, 'GiB'], [2 ** 20, 'MiB'], [1024, 'KiB'], [1, 'B']]);

/** @param {number} milliseconds since 1970 */
const formatTime = milliseconds =>
  new Date(milliseconds).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23' });

/** @type {Record<string, string>} */
const TONES = {
  succeeded: 'good', running: 'busy', backlog: 'busy', delayed: 'quiet', cancelled: 'quiet', min: 'quiet',
  dead: 'bad', failed: 'bad', died: 'bad', later: 'quiet', pending: 'quiet',
};
const WAIT_TONES = { none: 'good', intended: 'quiet', contended: 'warn', stuck: 'bad' };

/** @param {string} word a state or a constraint */
const statePill = word => pill(TONES[word] ?? 'warn', word.replace('_', ' '));

/** @type {(reason: string, pool: Pool) => HTMLElement} */
const reasonPill = (reason, { reasons }) => pill(WAIT_TONES[reasons[reason]], reason.replace(/_/g, ' '));

/** @param {string} sentence from the server, which puts commands in backticks, names in quotes, settings in brackets */
const withCode = sentence => tag('span', ...sentence.split(/(`queue [^`]*`|(?<=")[^"]*(?="[ :,])|(?<=\()[^()]*(?=\)))/)
  .map((part, i) => (i % 2 === 0 ? part : part.startsWith('`queue ') ? tag('code', part.slice(1, -1)) : named(part))));

const ERROR_LINES_SHOWN = 3;
const ERROR_LINE_LENGTH = 240;

/**
 * A traceback has its cause at the end.
 * @param {string | null} error
 */
function errorEnd(error) {
  if (!error) return '–';
  const lines = error.split('\n').filter(line => line.trim());
  const half = ERROR_LINE_LENGTH / 2;
  const last = lines.slice(-ERROR_LINES_SHOWN)
    .map(line => (line.length > ERROR_LINE_LENGTH ? `${line.slice(0, half)} … ${line.slice(-half)}` : line));
  return tag('span.error', `${lines.length > last.length ? '… ' : ''}${last.join('\n')}`);
}

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

/** @param {number | null} milliseconds since 1970 */
const timeCell = milliseconds => (milliseconds
  ? element('time', { datetime: new Date(milliseconds).toISOString() }, formatTime(milliseconds)) : '–');

/** @type {(page: string, query?: Partial<Query>) => string} */
function address(page, query = {}) {
  const text = String(new URLSearchParams(Object.entries(query).flatMap(
    ([key, value]) => (value === undefined ? [] : [[key, value]]))));
  return `#/${page}${text && '?'}${text}`;
}

/** @type {(page: string, key: string, text: Content) => HTMLElement} */
const linkTo = (page, key, text) => link(address(`${page}/${encodeURIComponent(key)}`), text);
/** @param {string} id */
const jobLink = id => linkTo('job', id, tag('code.id', id));
/** @param {string} id */
const runLink = id => linkTo('run', id, tag('code.id', id));
/** @param {string | null} name */
const tenantLink = name => (name ? linkTo('tenant', name, named(name)) : '–');
/** @param {string} name */
const queueLink = name => linkTo('queue', name, named(name));
/** @param {string} name */
const handlerLink = name => link(address('jobs', { handler: name }), named(name));

/** @type {(page: string, query: Query, next: string | null) => Content} */
const pager = (page, query, next) => (query.after || next) && keyed('pager', tag('p.more',
  query.after && link(address(page, { ...query, after: undefined }), 'First page'),
  next && link(address(page, { ...query, after: next }), 'Next page')));

/** @type {(page: string, ...fields: Content[]) => HTMLElement} */
const filterForm = (page, ...fields) => element('form.card.filter', { 'data-page': page, 'data-key': 'filter' },
  ...fields, tag('div.buttons', tag('button.primary', 'Filter'), link(address(page), 'Clear')));
