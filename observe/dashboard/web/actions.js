// Buttons that change things, and the dialog that asks first.

const PROGRESS_MS = 1000;

/**
 * By name, since a refresh may give a button's node to another row. Each page's file adds its own.
 * @type {Record<string, (values: Query) => unknown>}
 */
const ACTIONS = {};

/** @type {(label: Content[], action: string, values: Query) => HTMLElement} */
const button = (label, action, values) =>
  element('button', { type: 'button', 'data-action': action, 'data-values': JSON.stringify(values) }, ...label);

/** @type {(label: Content[], action: string, values: Query) => Content} */
const actionButton = (label, action, values) => session.mayAct && button(label, action, values);

const dialog = /** @type {HTMLDialogElement} */ (byId('dialog'));

const closeDialog = () => dialog.close();

/** @param {unknown} error */
function failureText(error) {
  const isCertain = error instanceof Refusal && error.status !== 503;
  const message = error instanceof Refusal ? error.message : 'the supervisor does not answer';
  return isCertain ? message : `It is not known how much was done: ${message}`;
}

/**
 * @param {object} plan
 * @param {Content[]} plan.question
 * @param {Content[]} [plan.body]
 * @param {string} [plan.verb]
 * @param {boolean} [plan.isFinal] it cannot be undone
 * @param {(values: Query) => Promise<Content[]>} [plan.act] returns what to tell; without it the dialog only informs
 */
function askFirst({ question, body = [], verb, isFinal, act }) {
  const status = element('p', { role: 'status' });
  const leave = element('button', { type: 'button' }, 'Close');
  const go = /** @type {HTMLButtonElement} */ (tag(isFinal ? 'button.final' : 'button.primary', verb));
  const form = /** @type {HTMLFormElement} */ (tag('form.stack', element('h2', { id: 'question' }, ...question),
    ...body, status, tag('div.buttons', leave, act && go)));
  leave.addEventListener('click', closeDialog);
  form.addEventListener('submit', async event => {
    event.preventDefault();
    if (!act || go.disabled) return;
    go.disabled = true;
    status.replaceChildren('Working…');
    const watch = setInterval(() => ask('pool', { since: String(Date.now()) }).then(({ jobs_done }) => {
      if (!go.disabled || jobs_done === 0) return;
      status.replaceChildren(`${formatCount(jobs_done)} so far. It goes on if this is closed.`);
    }, () => {}), PROGRESS_MS);
    try {
      show('notice', tag('p.banner', ...await act(valuesOf(form))));
      if (form.isConnected) closeDialog();
      // The rows that were acted on are free to go.
      for (const box of tickedBoxes()) box.checked = false;
      if (document.activeElement?.closest('.rows')) byId('main').focus({ preventScroll: true });
    } catch (error) {
      status.replaceChildren(tag('span.error', failureText(error)));
      if (!dialog.open || !form.isConnected) show('notice', tag('p.banner', tag('span.error', failureText(error))));
    }
    clearInterval(watch);
    go.disabled = false;
    refresh();
  });
  dialog.replaceChildren(form);
  if (!dialog.open) dialog.showModal();
  /** @type {HTMLElement} */ (form.querySelector('input, select') ?? leave).focus();
  return form;
}

byId('main').addEventListener('click', event => {
  const pressed = event.target instanceof Element && event.target.closest('[data-action]');
  if (!(pressed instanceof HTMLElement)) return;
  show('notice');
  ACTIONS[pressed.dataset.action ?? ''](JSON.parse(pressed.dataset.values ?? '{}'));
});
