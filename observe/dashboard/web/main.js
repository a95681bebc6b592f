// Which page is shown, and keeping it fresh.

const REFRESH_MS = 2000;
/** A page rests for so many times what it took to read, which bounds Redis's share of the work. */
const REST_A_COST = 8;
const SAMPLES_KEPT = 450;

/** @type {Map<string, [Page, string]>} each page, and the entry of the navigation that it is under */
const PAGES = new Map(Object.entries({
  jobs: [jobsPage, 'jobs'], job: [jobPage, 'jobs'], dead: [deadJobsPage, 'dead'], find: [findPage, 'jobs'],
  tenants: [tenantsPage, 'tenants'], tenant: [tenantPage, 'tenants'], queue: [queuePage, ''],
  runs: [runsPage, 'runs'], run: [runPage, 'runs'], schedules: [schedulesPage, 'schedules'],
}));

const charts = CHART_PLANS.map(plan => new Chart(plan));
/** @type {Sample[]} */
let samples = [];
let lastRefresh = 0;
let nextRefresh = 0;
let shownAt = 0;
/** Whether the page has yet to be shown since its address changed. */
let isArriving = true;

const drawCharts = () => charts.forEach(chart => chart.draw(samples));

async function readPool() {
  const pool = await ask('pool', { since: String(samples[samples.length - 1]?.time_ms ?? 0) });
  const newest = samples[samples.length - 1]?.time_ms ?? 0;
  samples = [...samples, ...pool.samples.filter(sample => sample.time_ms > newest)].slice(-SAMPLES_KEPT);
  drawCharts();
  return pool;
}

/** @type {Page} */
async function findPage({ key: id }) {
  /** @type {(page: 'job' | 'run') => Promise<string | false>} */
  const found = page => ask(page, { id }).then(() => page, error => {
    if (error instanceof Refusal && error.status === 404) return false;
    throw error;
  });
  const page = await found('job') || await found('run');
  if (!page) throw new Refusal(404, `There is no job or run ${id}`);
  if (location.hash === address(`find/${id}`)) location.replace(address(`${page}/${id}`));
  return { title: id, above: [] };
}

/** @param {...Content} content of a page that has no figures */
function showAlone(...content) {
  document.body.classList.remove('stale');
  byId('charts').hidden = true;
  show('trouble');
  show('above', ...content);
  show('below');
}

/** @param {unknown} error */
function showTrouble(error) {
  const status = error instanceof Refusal ? error.status : 0;
  const message = error instanceof Error ? error.message : '';
  if (status === 401) {
    show('health', pill('quiet', 'signed out'));
    return showAlone(tag('h1', 'Sign in'), signInForm());
  }
  if (status === 404 || status === 400) {
    show('health', pill('good', 'live'));
    return showAlone(tag('h1', 'Not found'),
      tag('section.card', nothing(withCode(message), '. ', link('#/', 'Go to the overview'))));
  }
  const [word, headline, detail] = status === 503
    ? ['store down', 'The store does not answer.', `The cause: ${message}`]
    : status === 0 ? ['offline', 'The supervisor does not answer.', 'It may have stopped.']
      : ['refused', 'The supervisor refused a request.', message];
  if (isArriving) show('above');
  document.body.classList.add('stale');
  show('health', pill('bad', word));
  show('trouble', tag('div.banner', tag('strong', headline), tag('p', detail),
    tag('p', !isArriving && `What is faded is as it was at ${formatTime(shownAt)}. `, 'This page keeps trying.')));
}

/** The address is #/PAGE/KEY?QUERY. */
function currentPlace() {
  const [, name = '', key = '', query = ''] = /^#\/([^/?]*)\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
  return {
    name, query: Object.fromEntries(new URLSearchParams(query)),
    key: new URLSearchParams(`key=${key.replace(/[+&]/g, encodeURIComponent)}`).get('key') ?? '',
  };
}

/** The browser would go back to a place before the page is there, so that is done here. */
function keepPlace() {
  if (isArriving) return;
  history.replaceState({ top: scrollY, link: document.activeElement?.closest('main a')?.getAttribute('href') }, '');
}

function returnToPlace() {
  const { top = 0, link: href } = history.state ?? {};
  const used = [...byId('main').querySelectorAll('a')].find(each => each.getAttribute('href') === href);
  used?.focus({ preventScroll: true });
  scrollTo(0, top);
}

async function refresh() {
  clearTimeout(nextRefresh);
  const number = ++lastRefresh;
  const { name, key, query } = currentPlace();
  const [page, section] = PAGES.get(name) ?? [overviewPage, ''];
  for (const entry of document.querySelectorAll('nav a')) {
    if (entry.getAttribute('href') === `#/${section}`) entry.setAttribute('aria-current', 'page');
    else entry.removeAttribute('aria-current');
  }
  let rest = REFRESH_MS;
  try {
    const pool = await readPool();
    session.mayAct = pool.may_act;
    const began = Date.now();
    const { title, above, below = [] } = await page({ key, query, pool });
    if (number !== lastRefresh) return;
    shownAt = Date.now();
    rest = Math.max(rest, (shownAt - began) * REST_A_COST);
    document.title = `${title} · ${pool.namespace}`;
    document.body.classList.remove('stale');
    const freshness = rest > 5 * REFRESH_MS ? pill('quiet', `as of ${new Date(shownAt).toTimeString().slice(0, 8)}`)
      : pill('good', 'live');
    show('health', pool.draining ? pill('warn', 'shutting down') : freshness,
      !pool.may_act && pill('quiet', 'read-only'));
    show('trouble');
    show('above', ...above);
    show('below', ...below);
    byId('charts').hidden = page !== overviewPage;
    if (isArriving) returnToPlace();
    isArriving = false;
  } catch (error) {
    if (number !== lastRefresh) return;
    showTrouble(error);
  }
  byId('sign-out').hidden = !session.token;
  if (!document.hidden) nextRefresh = setTimeout(refresh, rest);
}

function arrive() {
  takeTokenFromAddress();
  isArriving = true;
  closeDialog();
  show('notice');
  showAlone(keyed('loading', nothing('Loading…')));
  refresh();
}

const darkness = matchMedia('(prefers-color-scheme: dark)');

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem('theme') ?? (darkness.matches ? 'dark' : 'light');
  drawCharts();
}

darkness.addEventListener('change', applyTheme);
byId('theme').addEventListener('click', () => {
  const wantsDark = document.documentElement.dataset.theme !== 'dark';
  if (wantsDark === darkness.matches) localStorage.removeItem('theme');
  else localStorage.setItem('theme', wantsDark ? 'dark' : 'light');
  applyTheme();
});
byId('sign-out').addEventListener('click', () => {
  session.token = '';
  arrive();
});
byId('find').addEventListener('submit', event => {
  event.preventDefault();
  const input = /** @type {HTMLInputElement} */ (byId('wanted'));
  const wanted = input.value.trim();
  input.value = '';
  keepPlace();
  location.hash = address(`${/^[0-9a-f]{28}$/.test(wanted) ? 'find' : 'tenant'}/${encodeURIComponent(wanted)}`);
});
byId('main').addEventListener('submit', event => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const values = valuesOf(form);
  if (form.dataset.page) {
    location.hash = address(form.dataset.page, values);
  } else {
    session.token = values.token.trim();
    arrive();
  }
});
addEventListener('keydown', event => {
  if (event.key !== '/' || (event.target instanceof Element && event.target.matches('input, select'))) return;
  event.preventDefault();
  byId('wanted').focus();
});
addEventListener('hashchange', () => {
  byId('main').focus({ preventScroll: true });
  arrive();
});
let placeTimer = 0;
addEventListener('scroll', () => {
  clearTimeout(placeTimer);
  placeTimer = setTimeout(keepPlace, 150);
});
addEventListener('click', keepPlace);
addEventListener('beforeunload', keepPlace);
document.addEventListener('visibilitychange', () => document.hidden || refresh());
history.scrollRestoration = 'manual';
applyTheme();
arrive();
