// The token, and the requests that carry it.

/** Only the supervisor's own figures come at once; the store may have a long search to make. */
const POOL_PATIENCE_MS = 8000;
const STORE_PATIENCE_MS = 300_000;

// Not a cookie, which the browser would send to every port of this host, and with a foreign page's requests.
const TOKEN_KEY = `token ${location.pathname}`;
const session = {
  mayAct: false,
  get token() { return localStorage.getItem(TOKEN_KEY) ?? ''; },
  set token(text) {
    if (text) localStorage.setItem(TOKEN_KEY, text);
    else localStorage.removeItem(TOKEN_KEY);
  },
};

/** The link of `queue dashboard` has it. It is not to stay in the address bar. */
function takeTokenFromAddress() {
  if (!location.hash.startsWith('#token=')) return;
  session.token = new URLSearchParams(location.hash.slice(1)).get('token') ?? '';
  history.replaceState(null, '', '#/');
}

const signInForm = () => keyed('sign-in', tag('form.card.stack.sign-in',
  session.token && tag('p.error', 'That token is not valid. A supervisor’s own lasts until it stops.'),
  tag('p', withCode('Run `queue dashboard` as the supervisor’s user, and open the link that it prints. '),
    'If the supervisor was given a token, enter that.'),
  field('Token', 'token', { type: 'password', required: '' }), tag('button.primary', 'Sign in')));

class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @type {(path: string, options: RequestInit) => Promise<any>} */
async function request(path, options) {
  const headers = {
    'Content-Type': 'application/json',
    ...(session.token && { 'X-Queue-Token': String.fromCharCode(...new TextEncoder().encode(session.token)) }),
  };
  // A page that was opened as user:password@host may not fetch a relative address.
  const response = await fetch(new URL(`api/${path}`, location.origin + location.pathname), { headers, ...options });
  if (response.ok) return response.json();
  if (response.headers.get('Content-Type') === 'application/json') {
    throw new Refusal(response.status, (await response.json()).error);
  }
  // The supervisor's own errors of this kind are JSON, so this one is a proxy's.
  if (response.status >= 500) throw new Error(response.statusText);
  throw new Refusal(response.status, await response.text());
}

/** @type {<Name extends keyof Readings>(name: Name, query?: Query) => Promise<Readings[Name]>} */
const ask = (name, query) => request(`${name}?${String(new URLSearchParams(query)).replaceAll('+', '%20')}`,
  { signal: AbortSignal.timeout(name === 'pool' ? POOL_PATIENCE_MS : STORE_PATIENCE_MS) });

/** @type {(action: string, values: Query) => Promise<any>} */
const post = (action, values) => request(action, { method: 'POST', body: JSON.stringify(values) });

/**
 * A mistake in a filter is shown under its form, where it can be mended.
 * @param {() => Promise<Content>} build
 */
const unlessBadInput = build => build().catch(error => {
  if (error instanceof Refusal && error.status === 400) return element('p.banner', { role: 'alert' }, error.message);
  throw error;
});
