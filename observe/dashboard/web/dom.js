// Building pages. Text only ever becomes a text node or an attribute's value, so no name or payload can be markup.
'use strict';

/** @typedef {Node | string | number | false | null | undefined} Content */

/**
 * A character that turns the direction of text could make one name look like another, so it is spelt out.
 * @param {string} text
 */
const harmless = text => text.replace(/[\u202a-\u202e\u2066-\u2069]/g, each => `\\u${each.charCodeAt(0).toString(16)}`);

/**
 * @param {string} shape a tag and its classes, such as "span.pill.bad"
 * @param {Record<string, string | number | false>} attributes those that are false are left out
 * @param {...Content} children
 */
function element(shape, attributes, ...children) {
  const [tag, ...classes] = shape.split('.');
  const node = document.createElement(tag);
  if (classes.length > 0) node.className = classes.join(' ');
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) node.setAttribute(name, String(value));
  }
  for (const child of children) {
    if (child || child === 0) node.append(child instanceof Node ? child : harmless(String(child)));
  }
  return node;
}

/** @type {(shape: string, ...children: Content[]) => HTMLElement} */
const tag = (shape, ...children) => element(shape, {}, ...children);

/** @param {string} id */
const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Node} node */
const keyOf = node => (node instanceof HTMLElement ? node.dataset.key : undefined);

/** @type {(key: string, node: HTMLElement) => HTMLElement} */
function keyed(key, node) {
  node.dataset.key = key;
  return node;
}

/** @type {(shown: Element, wanted: Element) => void} */
function patchElement(shown, wanted) {
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const isInUse = shown.contains(document.activeElement) || shown.querySelector('input:checked');
  if (shown.classList.contains('rows') && isInUse) patchInPlace(shown, wanted);
  else patchChildren(shown, wanted);
}

/**
 * While a row has the focus or a tick, no row comes, goes or moves. One that has left the list is marked.
 * @type {(shown: Element, wanted: Element) => void}
 */
function patchInPlace(shown, wanted) {
  const rows = new Map([...wanted.children].map(row => [keyOf(row), row]));
  shown.classList.toggle('held', [...shown.children].map(keyOf).join() !== [...rows.keys()].join());
  for (const row of shown.children) {
    const fresh = rows.get(keyOf(row));
    if (fresh) patchElement(row, fresh);
    else row.classList.add('gone');
  }
}

/**
 * Changes only what differs, so that a refresh keeps the focus, the selection and the scroll position. A node with a
 * key only ever stands for the same thing; the others are matched in order.
 * @type {(shown: Element, wanted: Element) => void}
 */
function patchChildren(shown, wanted) {
  const olds = [...shown.childNodes];
  const byKey = new Map(olds.map(old => [keyOf(old), old]));
  const unkeyed = olds.filter(old => keyOf(old) === undefined);
  const children = [...wanted.childNodes].map(child => {
    const old = keyOf(child) === undefined ? unkeyed.shift() : byKey.get(keyOf(child));
    byKey.delete(keyOf(child));
    if (!(old instanceof Element && child instanceof Element && old.tagName === child.tagName)) {
      return old?.isEqualNode(child) ? old : child;
    }
    patchElement(old, child);
    return old;
  });
  const kept = new Set(children);
  for (const old of olds) if (!kept.has(old)) old.remove();
  children.forEach((child, i) => shown.childNodes[i] === child || shown.insertBefore(child, shown.childNodes[i]));
}

/** @type {(id: string, ...children: Content[]) => void} */
const show = (id, ...children) => patchChildren(byId(id), tag('div', ...children));

/** @type {(title: string, aside: Content, ...body: Content[]) => HTMLElement} */
const card = (title, aside, ...body) =>
  element('section.card', { 'data-key': title },
    tag('div.card-head', tag('h2', title), tag('span.faint', aside)), ...body);

/** @type {(...text: Content[]) => HTMLElement} */
const nothing = (...text) => tag('p.nothing', ...text);

/** @type {(tone: string, text: string) => HTMLElement} */
const pill = (tone, text) => tag(`span.pill.${tone}`, text);

/** @type {(href: string, ...text: Content[]) => HTMLElement} */
const link = (href, ...text) => element('a', { href }, ...text);

/**
 * A user's name or text, which keeps its direction of writing to itself.
 * @param {string} text
 */
const named = text => tag('bdi', text);

/** @type {(title: Content[], ...buttons: Content[]) => HTMLElement} */
const heading = (title, ...buttons) => tag('div.heading', tag('h1', ...title), tag('div.buttons', ...buttons));

/**
 * A heading that starts with # is over numbers. On a phone each row becomes a block, with a label on each cell.
 * @param {string[]} headings
 * @param {[string, ...Content[]][]} rows each a key, and then its cells
 */
function table(headings, rows) {
  const labels = headings.map(text => text.replace('#', ''));
  const kinds = headings.map(text => (text.startsWith('#') ? '.number' : ''));
  /** @type {(content: Content, i: number) => HTMLElement} */
  const cell = (content, i) => element(`td${kinds[i]}`, { 'data-label': labels[i] }, content);
  return tag('table',
    tag('thead', tag('tr', ...labels.map((label, i) => element(`th${kinds[i]}`, { scope: 'col' }, label)))),
    tag('tbody.rows', ...rows.map(([key, ...cells]) => keyed(key, tag('tr', ...cells.map(cell))))));
}

/** @param {[string, Content][]} pairs those without a value are left out */
const facts = pairs => tag('dl.facts', ...pairs
  .filter(([, value]) => value || value === 0)
  .map(([name, value]) => tag('div', tag('dt', name), tag('dd', value))));

/** @type {(label: Content, note: Content, used: number, limit: number, figures: string) => HTMLElement} */
const bar = (label, note, used, limit, figures) =>
  tag(used >= limit ? 'li.bar.full' : 'li.bar',
    tag('span.bar-name', tag('strong', label), ' ', tag('span.faint', note)), tag('span.bar-figures', figures),
    element('progress', { value: limit > 0 ? used : 1, max: limit || 1, 'aria-label': figures }));

/** @type {(label: string, tone: string, figure: string, note: Content) => HTMLElement} */
const tile = (label, tone, figure, note) =>
  tag(`div.tile.${figure === '0' ? 'faint' : tone}`, tag('dt', label), tag('dd.figure', figure), tag('dd.faint', note));

/** @type {(label: string, text: string) => HTMLElement} */
const textBlock = (label, text) => element('pre', { tabindex: 0, role: 'region', 'aria-label': label }, text);

/** @type {(label: string, name: string, attributes?: Record<string, string | false>) => HTMLElement} */
const field = (label, name, attributes) => tag('label.field', tag('span', label),
  element('input', { name, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...attributes }));

/** @type {(label: string, name: string, options: [string, string][], chosen?: string) => HTMLElement} */
const choice = (label, name, options, chosen) => tag('label.field', tag('span', label), element('select', { name },
  ...options.map(([value, text]) => element('option', { value, selected: value === chosen && '' }, text))));

/** @type {(label: string, name: string) => HTMLElement} */
const tickBox = (label, name) => tag('label.tick', element('input', { type: 'checkbox', name }), label);

/**
 * @param {HTMLFormElement} form
 * @returns {Query} the fields that are filled in
 */
const valuesOf = form =>
  Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, text]) => text));
