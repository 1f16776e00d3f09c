'use strict';

// Everything from the server enters the document as a text node, never as markup.
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) =>
  build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

// Leaves alone what has not changed, so that a key can be selected and copied.
function patch(node, children) {
  children.forEach((child, i) => {
    const old = node.childNodes[i];
    if (!old) node.append(child);
    else if (old.isEqualNode(child)) return;
    else if (old.hasChildNodes() && old.cloneNode().isEqualNode(child.cloneNode())) {
      patch(old, [...child.childNodes]);
    } else old.replaceWith(child);
  });
  while (node.childNodes.length > children.length) node.lastChild.remove();
}
const show = (id, ...children) =>
  patch(document.getElementById(id), [...html('div', {}, ...children).childNodes]);

const count = (value) => Math.round(value).toLocaleString('en');
const compact = (value) => value.toLocaleString('en', {notation: 'compact'});

function duration(seconds) {
  const units = [[86400, 'd'], [3600, 'h'], [60, 'min'], [1, 's'], [1e-3, 'ms'], [1e-6, 'µs']];
  const [size, unit] = units.find(([least]) => seconds >= least) ?? [1, 's'];
  return `${Number((seconds / size).toPrecision(3))} ${unit}`;
}

function figure(title, value, note, tone = '') {
  return html('section', {}, html('h2', {}, title), html('strong', {class: tone}, value),
    html('small', {}, note));
}

function syncFigures(sync, latest) {
  const bound = (seconds) => (seconds === null ? '–' : `≤ ${duration(seconds)}`);
  const share = sync.audit.consistent_share;
  // Rounded down, so that 100% means every key.
  const percent = share === null ? '–' : `${Math.floor(share * 1e4) / 100}%`;
  return [
    figure('Lag', duration(sync.lag_seconds), sync.state),
    figure('Median latency', bound(sync.latency_p50_seconds),
      `99%: ${bound(sync.latency_p99_seconds)}`),
    figure('Deletes a second', count(latest?.deletes ?? 0), `${count(sync.deletes)} in all`),
    figure('Consistent', percent, `of ${count(sync.audit.sample_size)} audited keys`,
      share !== null && share < 1 ? 'bad' : ''),
  ];
}

function queueFigures(queue) {
  const age = queue.depth > 0 ? `the oldest for ${duration(queue.oldest_age_seconds)}` : 'empty';
  return [
    queue.up ? figure('Retry queue', count(queue.depth), age)
      : figure('Retry queue', 'down', queue.problem, 'bad'),
    figure('Dead letters', count(queue.dead), 'out of attempts', queue.dead > 0 ? 'bad' : ''),
  ];
}

// The least of 1, 2, 4, 6 or 8 times a power of ten that holds `value`, so that its half is round.
function axisTop(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= value * 0.999);
}

function plot(title, history, {series, least, label}) {
  const [left, right, top, bottom] = [56, 510, 8, 128];
  const now = history.at(-1)?.at ?? 0;
  const span = Math.min(5, Math.max(1, Math.ceil(now / 60))) * 60;
  const points = history.filter((point) => point.at >= now - span);
  const most = axisTop(Math.max(least, ...series.flatMap((name) => points.map((p) => p[name]))));
  const x = (at) => (right - ((now - at) / span) * (right - left)).toFixed(1);
  const y = (value) => (bottom - (value / most) * (bottom - top)).toFixed(1);
  const tones = ['first', 'second'];

  const grid = [0, most / 2, most].flatMap((value) => [
    svg('line', {x1: left, x2: right, y1: y(value), y2: y(value)}),
    svg('text', {x: left - 6, y: y(value), dy: 4, 'text-anchor': 'end'}, label(value)),
  ]);
  const lines = series.map((name, i) => svg('polyline', {
    class: tones[i], points: points.map((point) => `${x(point.at)},${y(point[name])}`).join(' '),
  }));
  const legend = series.length < 2 ? []
    : series.map((name, i) => html('span', {class: `legend ${tones[i]}`}, `— ${name}`));
  return html('section', {}, html('h2', {}, title, ...legend),
    svg('svg', {viewBox: '0 0 512 146', role: 'img', 'aria-label': title}, ...grid, ...lines,
      svg('text', {x: left, y: 143}, `${duration(span)} ago`),
      svg('text', {x: right, y: 143, 'text-anchor': 'end'}, 'now')));
}

function plots(status, history) {
  const lag = {series: ['lag'], least: 0.01, label: duration};
  const counts = (...series) => ({series, least: 10, label: compact});
  return status.sync
    ? [plot('Lag', history, lag), plot('Rate a second', history, counts('deletes', 'rows'))]
    : [plot('Oldest message', history, lag), plot('Messages waiting', history, counts('depth'))];
}

// A column is [heading, class, function from a row to its cell].
function table(title, rows, columns) {
  const line = (cell) => html('tr', {}, ...columns.map(cell));
  const body = rows.length === 0 ? html('p', {class: 'empty'}, 'None') : html('table', {},
    line(([heading, kind]) => html('th', {class: kind}, heading)),
    ...rows.map((row) => line(([, kind, cell]) => html('td', {class: kind}, cell(row)))));
  return html('section', {}, html('h2', {}, title), body);
}

function shardState(shard) {
  if (!shard.up) return html('span', {class: 'bad'}, `down: ${shard.problem}`);
  return html('span', {class: 'good'}, shard.replaying ? 'replaying' : 'up');
}

const syncTables = (sync) => [
  table('Shards', sync.shards, [
    ['Shard', 'code', (shard) => shard.name],
    ['State', 'prose', shardState],
    ['Sweep', '', (shard) => shard.sweep + (shard.sweep_progress ? `, ${Math.round(100 * shard.sweep_progress.share)}%` : '')],
    ['Checkpoint', 'code', (shard) => shard.position],
    ['Lag', 'number', (shard) => duration(shard.lag_seconds)],
  ]),
  table('Rules', sync.rules, [
    ['Table', 'code', (rule) => rule.table],
    ['Keys', 'code', (rule) => rule.keys.join('\n')],
    ['Deletes', 'number', (rule) => count(rule.deletes)],
  ]),
];

const alertTable = (alerts) => table('Alerts', alerts, [
  ['Alert', '', (alert) => html('span', {class: 'bad'}, alert.alert)],
  ['Subject', 'code', (alert) => alert.subject],
  ['Message', 'prose', (alert) => alert.message],
  ['For', 'number', (alert) => duration(alert.age_seconds)],
]);

function deadLetterTable({dead, dead_letters: letters}) {
  const part = dead > letters.length ? ` (${letters.length} of ${count(dead)})` : '';
  return table(`Dead letters${part}`, letters, [
    ['Id', 'code', (letter) => letter.id],
    ['Message', 'code', (letter) => letter.what],
    ['Cause', 'prose', (letter) => letter.cause],
    ['Attempts', 'number', (letter) => count(letter.attempts)],
    ['Age', 'number', (letter) => duration(letter.age_seconds)],
  ]);
}

function showVerdict(verdict, problems) {
  document.title = `lockstep: ${verdict}`;
  document.getElementById('verdict').className = problems.length > 0 ? 'bad' : 'good';
  show('verdict', verdict);
  show('problems', ...problems.map((problem) => html('li', {}, problem)));
}

function render(status, history) {
  const {sync, queue} = status;
  const well = sync?.state === 'standby' ? 'standing by' : 'ready';
  showVerdict(status.ready ? well : 'not ready', status.problems);
  show('command', status.command);
  show('about', `version ${status.version}, up ${duration(status.uptime_seconds)}`);
  show('notice', ...(status.maintenance === null ? [] : [`In maintenance: ${status.maintenance}`]));
  show('figures', ...(sync ? syncFigures(sync, history.at(-1)) : []), ...queueFigures(queue));
  show('plots', ...plots(status, history));
  show('tables', ...(sync ? syncTables(sync) : []), deadLetterTable(queue),
    alertTable(status.alerts));
}

async function load(path) {
  const response = await fetch(path, {signal: AbortSignal.timeout(5000)});
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

async function refresh() {
  try {
    if (document.hidden) return;
    render(...await Promise.all([load('status.json'), load('history.json')]));
    document.body.className = '';
  } catch (error) {
    showVerdict('no answer', [`The figures below are old: ${error.message}`]);
    document.body.className = 'lost';
  } finally {
    setTimeout(refresh, 1000);
  }
}

refresh();
