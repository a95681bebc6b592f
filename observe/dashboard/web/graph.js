// A run's steps as a graph: a column of boxes, with an arrow down to the next and curves to any other.

/** style.css has these two as well. */
const BOX_HEIGHT = 68;
const BOX_GAP = 24;
const LANE_WIDTH = 12;
const MOST_LANES = 8;

/** @typedef {{from: number, to: number, label: string, isException?: boolean, isTaken?: boolean}} Route */

/** @type {(name: string, attributes: Record<string, string | number>, ...children: Node[]) => SVGElement} */
function shape(name, attributes, ...children) {
  const node = document.createElementNS('http://www.w3.org/2000/svg', name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, String(value));
  node.append(...children);
  return node;
}

/**
 * The place after the last step's is the run's success. A jump by _next_step is known only once it was made.
 * @type {(run: RunDetails, steps: Step[]) => Route[]}
 */
function routesOf(run, steps) {
  const places = new Map(steps.map((step, i) => [step.name, i]));
  /** @param {string} name */
  const placeOf = name => places.get(name) ?? steps.length;
  /** @type {Route[]} */
  const routes = steps.flatMap((step, from) => {
    const events = Object.entries(step.on).map(([label, to]) => ({ from, to: placeOf(to), label }));
    const exceptions = [['timeout', step.on_timeout ?? (step.timeout ? step.on_error : '')], ['error', step.on_error]]
      .flatMap(([label = '', to]) => (to ? [{ from, to: placeOf(to), label, isException: true }] : []));
    const onward = { from, to: step.end ? steps.length : from + 1, label: '' };
    return [...(events.length > 0 ? events : [onward]), ...exceptions];
  });
  const path = run.timeline.map(entered => placeOf(entered.step));
  if (run.status === 'succeeded') path.push(steps.length);
  path.slice(1).forEach((to, i) => {
    const route = routes.find(each => each.from === path[i] && each.to === to);
    if (route) route.isTaken = true;
    else routes.push({ from: path[i], to, label: 'jump', isTaken: true });
  });
  return routes;
}

/** @type {(routes: Route[], boxes: number) => SVGElement} */
function curves(routes, boxes) {
  /** @type {Route[][]} the short ones lie nearest to the boxes */
  const lanes = [];
  /** @type {(a: Route, b: Route) => boolean} */
  const meet = (a, b) => Math.min(a.from, a.to) <= Math.max(b.from, b.to)
    && Math.min(b.from, b.to) <= Math.max(a.from, a.to);
  for (const route of routes.sort((a, b) => Math.abs(a.to - a.from) - Math.abs(b.to - b.from))) {
    const free = lanes.find((lane, i) => i === MOST_LANES - 1 || !lane.some(other => meet(route, other)));
    if (free) free.push(route);
    else lanes.push([route]);
  }
  const width = lanes.length > 0 ? (lanes.length + 1) * LANE_WIDTH + 2 : 0;
  /** @param {number} place */
  const middle = place => place * (BOX_HEIGHT + BOX_GAP) + BOX_HEIGHT / 2;
  return shape('svg', { width, height: boxes * (BOX_HEIGHT + BOX_GAP) - BOX_GAP, 'aria-hidden': 'true' },
    ...lanes.flatMap((lane, i) => lane.map(({ from, to, isException, isTaken }) => {
      const [x, start, end] = [width - (i + 2) * LANE_WIDTH, middle(from) + 12, middle(to) - 12];
      const turn = end > start ? 8 : -8;
      return shape('g', { class: isTaken ? 'taken' : '' },
        shape('path', { class: isException ? 'exception' : '',
          d: `M${width} ${start}H${x + 8}q-8 0 -8 ${turn}V${end - turn}q0 ${turn} 8 ${turn}H${width - 1}` }),
        shape('path', { d: `M${width - 7} ${end - 4}l6 4l-6 4` }));
    })));
}

/** @type {(step: Step) => Content[]} */
function workOf(step) {
  if (step.for_each) return [named(step.handler ?? ''), ' for each of ', named(step.for_each)];
  if (step.start_workflows) return [named(step.workflow ?? ''), ', a run for each of ', named(step.start_workflows)];
  if (step.sleep) return [`sleeps ${formatSeconds(step.sleep / 1e6)}`];
  return step.handler ? ['runs ', named(step.handler)] : [Object.keys(step.on).length > 0 && 'waits for a signal'];
}

/** @type {(run: RunDetails, steps: Step[]) => HTMLElement} */
function runGraph(run, steps) {
  const routes = routesOf(run, steps);
  const statuses = new Map(run.timeline.map(entered => [entered.step, entered.status]));
  const hasSucceeded = run.status === 'succeeded';
  const boxes = steps.map((step, place) => {
    const isCurrent = !hasSucceeded && step.name === run.step;
    const status = isCurrent ? run.status : statuses.get(step.name);
    const own = routes.filter(route => route.from === place);
    const box = element(`li.${status ? TONES[status] ?? 'warn' : 'quiet'}`, { 'aria-current': isCurrent && 'step' },
      tag('p', tag('strong', step.name), ' ', status && statePill(status), ' ',
        isCurrent && tag('span.faint', run.is_before_step ? 'not entered' : 'the run is here')),
      tag('p.faint', ...workOf(step)),
      tag('p.faint.names', ...own.filter(route => route.label).map(
        ({ label, to }) => tag('span', named(label), ' → ', named(steps[to]?.name ?? 'the end')))));
    box.title = box.textContent ?? '';
    box.classList.toggle('leads-on', own.some(route => route.to === place + 1));
    return box;
  });
  if (routes.some(route => route.to === steps.length)) {
    boxes.push(element(hasSucceeded ? 'li.good' : 'li.quiet', { 'aria-current': hasSucceeded && 'step' },
      tag('p', tag('span.faint', 'the end '), hasSucceeded && statePill('succeeded'))));
  }
  return element('div.graph', { tabindex: 0, role: 'region', 'aria-label': 'Graph' },
    curves(routes.filter(route => route.to !== route.from + 1), boxes.length), tag('ol', ...boxes));
}
