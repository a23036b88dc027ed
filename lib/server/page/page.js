"use strict";

const VERDICTS = {
  stalled: ["Stalled", "bad"],
  failing: ["Failing", "bad"],
  backlogged: ["Backlogged", "bad"],
  input_bound: ["Input-bound", "warn"],
  host_bound: ["Host-bound", "warn"],
  device_bound: ["Device-bound", "good"],
  ok: ["Keeping up", "good"],
  unknown: ["Too early to say", "none"],
  idle: ["Idle", "none"],
};
const MOST_ROWS = 100;
const MOST_OPS = 200;

const byId = (id) => document.getElementById(id);
const keyOf = (finding) => JSON.stringify([finding.subject, finding.rank]);
const percent = (share) => (share === null ? "–" : `${Math.round(100 * share)}%`);
const rounded = (number) => String(number >= 100 ? Math.round(number) : +number.toPrecision(2));

function duration(seconds) {
  if (seconds >= 1 || seconds === 0) return `${rounded(seconds)} s`;
  return seconds >= 1e-3 ? `${rounded(seconds * 1e3)} ms` : `${rounded(seconds * 1e6)} µs`;
}

// Strings among `children` become text nodes, so no label is ever read as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Leaves equal text alone, so that a selection in it survives.
function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function showFinding(finding, text) {
  const [title, tone] = finding ? VERDICTS[finding.verdict] : ["Waiting for work", "none"];
  const culprit = finding?.verdict === "input_bound" && finding.slow_op_type;
  byId("finding").dataset.tone = tone;
  setText("verdict", culprit ? `${title}: ${culprit} is the slow op` : title);
  setText("subject", finding ? finding.subject + (finding.rank ? `, rank ${finding.rank}` : "") : "");
  setText("evidence", finding?.evidence ?? text);
  setText("advice", finding?.advice?.text ?? "");
  setText("limits", finding?.limits.join(" ") ?? "");
  byId("advice").hidden = !finding?.advice;
  document.title = `${title} · stallmeter`;
}

const BOX = { width: 164, height: 66, column: 272, row: 92, top: 20, queue: 60 };

// Ops come after their inputs. The root goes on the right, and each leaf has a row of its own.
function layOut(ops) {
  const places = new Map(ops.map((op) => [op.id, { op, rows: 0, taken: 0 }]));
  const top = { rows: 0, taken: 0, firstRow: 0, depth: -1 };
  for (const place of places.values()) {
    place.parent = places.get(place.op.parent_id);
    place.rows ||= 1;
    (place.parent ?? top).rows += place.rows;
  }
  const rootsFirst = [...places.values()].reverse();
  for (const place of rootsFirst) {
    const parent = place.parent ?? top;
    parent.taken += place.rows;
    place.firstRow = parent.firstRow + parent.rows - parent.taken;
    place.depth = parent.depth + 1;
  }
  const deepest = Math.max(...rootsFirst.map((place) => place.depth));
  for (const place of rootsFirst) {
    place.x = 2 + (deepest - place.depth) * BOX.column;
    place.y = BOX.top + (place.firstRow + (place.rows - 1) / 2) * BOX.row;
  }
  const last = rootsFirst[0].op.capacity > 0 ? BOX.column : BOX.width + 4;
  return { places: rootsFirst, width: deepest * BOX.column + last, height: top.rows * BOX.row };
}

function drawOp({ op, x, y, parent }, slow) {
  const inline = op.capacity === 0 && parent;
  const letters = [...op.type];
  const name = letters.length > 16 ? `${letters.slice(0, 15).join("")}…` : op.type;
  const workers = `${op.workers} worker${op.workers === 1 ? "" : "s"}`;
  const detail = op.busy === null ? workers : `${workers}, ${percent(op.busy)} busy`;
  const node = svg(
    "g",
    { class: `op${slow ? " slow" : ""}${inline ? " inline" : ""}`, transform: `translate(${x} ${y})` },
    svg("title", {}, `${op.type} (op ${op.id})`),
    svg("rect", { class: "box", width: BOX.width, height: BOX.height, rx: 6 }),
    svg("text", { class: "name", x: 10, y: 22 }, name),
    svg("text", { class: "small", x: 10, y: 40 }, inline ? "inline" : detail),
  );
  if (slow) node.append(svg("text", { class: "small tag", x: 2, y: -7 }, "slow op"));
  let left = 10;
  for (const state of ["free", "starved", "blocked"]) {
    const width = op[state] * (BOX.width - 20);
    const bar = svg("rect", { class: state, x: left, y: 49, width, height: 7 });
    bar.append(svg("title", {}, `${state} ${percent(op[state])}`));
    node.append(bar);
    left += width;
  }
  return node;
}

function drawQueue({ op, x, y, parent }) {
  const [from, middle] = [x + BOX.width, y + BOX.height / 2];
  const turn = x + BOX.column - 14;
  const onward = parent ? `V${parent.y + BOX.height / 2}H${parent.x - 1}` : "";
  const group = svg("g", {});
  if (parent || op.capacity > 0) {
    const path = `M${from} ${middle}H${turn}${onward}m-6 -4l6 4l-6 4`;
    group.append(svg("path", { class: "edge", d: path }));
  }
  if (op.capacity === 0) return group;
  const gauge = { x: from + 18, y: middle - 8, height: 16, rx: 2 };
  const label = { class: "small", x: gauge.x + BOX.queue / 2, y: middle + 24, "text-anchor": "middle" };
  const share = Math.min(op.mean_size / op.capacity, 1);
  group.append(
    svg("rect", { ...gauge, class: "queue", width: BOX.queue }),
    svg("rect", { ...gauge, class: "fill", width: BOX.queue * share }),
    svg("text", label, `${+op.mean_size.toFixed(op.mean_size < 10 ? 1 : 0)} of ${op.capacity}`),
  );
  return group;
}

function showPipeline(pipeline) {
  byId("pipeline").hidden = !pipeline?.ops.length;
  if (byId("pipeline").hidden) return;
  if (pipeline.ops.length > MOST_OPS) {
    setText("graph", `Its ${pipeline.ops.length} ops are too many to draw. The JSON has them all.`);
    return;
  }
  const { places, width, height } = layOut(pipeline.ops);
  const slow = pipeline.verdict === "input_bound" ? pipeline.slow_op_id : null;
  const frame = { width, height, viewBox: `0 0 ${width} ${height}` };
  const graph = svg("svg", { ...frame, role: "img", "aria-label": pipeline.subject });
  graph.style.minWidth = `${0.7 * width}px`; // It shrinks this far, and then scrolls.
  graph.append(...places.map(drawQueue), ...places.map((p) => drawOp(p, p.op.id === slow)));
  byId("graph").replaceChildren(graph);
}

function showPlot(id, title, trend, field, format, fixedTop) {
  const points = trend.filter((point) => point[field] !== null);
  const figure = points.length ? format(points.at(-1)[field]) : "not measured";
  const top = fixedTop ?? (1.2 * Math.max(0, ...points.map((point) => point[field])) || 1);
  const span = Math.max(trend[0].age_seconds, 1);
  const place = (p) => `${298 - (296 * p.age_seconds) / span} ${78 - (62 * p[field]) / top}`;
  const plot = svg(
    "svg",
    { viewBox: "0 0 300 99", role: "img", "aria-label": `${title}: ${figure}` },
    svg("path", { class: "rule", d: "M0 16H300M0 78H300" }),
    svg("text", { class: "small", x: 0, y: 94 }, `${duration(span)} ago`),
    svg("text", { class: "small", x: 300, y: 94, "text-anchor": "end" }, "latest"),
  );
  if (points.length) {
    plot.append(
      svg("text", { class: "small", x: 300, y: 11, "text-anchor": "end" }, format(top)),
      svg("path", { class: "curve", d: `M${points.map(place).join("L")}h0` }),
    );
  }
  byId(id).replaceChildren(html("h2", {}, title), html("p", { class: "figure" }, figure), plot);
}

function showPlots(finding) {
  const trend = finding?.trend ?? [];
  byId("plots").hidden = trend.length === 0;
  if (byId("plots").hidden) return;
  const serves = finding.subject.startsWith("model/");
  const rate = (number) => `${rounded(number)} ${serves ? "requests" : "calls"}/s`;
  const device = finding.device ? `Device busy, ${finding.device}` : "Device busy";
  showPlot("throughput", "Throughput", trend, "per_second", rate);
  showPlot("latency", serves ? "Mean latency" : "Mean wait for input", trend, "mean_seconds", duration);
  showPlot("device", device, trend, "device_busy", percent, 1);
}

let latest = null;
let chosen = null;

function showSubjects(findings, shown) {
  byId("subjects").hidden = findings.length < 2;
  const focused = document.activeElement.value;
  const rows = findings.slice(0, MOST_ROWS).map((finding) => {
    const [title, tone] = VERDICTS[finding.verdict];
    const button = { value: keyOf(finding), "aria-current": finding === shown };
    return html(
      "tr",
      {},
      html("td", {}, html("button", button, finding.subject)),
      html("td", {}, finding.rank ?? "–"),
      html("td", { "data-tone": tone }, finding.straggler ? `${title}, straggler` : title),
      html("td", {}, percent(finding.input_wait)),
      html("td", {}, percent(finding.device_busy)),
      html("td", {}, (finding.verdict === "input_bound" && finding.slow_op_type) || "–"),
    );
  });
  if (findings.length > MOST_ROWS) {
    rows.push(html("tr", {}, html("td", { colspan: 6 }, `${findings.length - MOST_ROWS} more`)));
  }
  const body = document.querySelector("tbody");
  body.replaceChildren(...rows);
  [...body.querySelectorAll("button")].find((b) => b.value === focused)?.focus({ preventScroll: true });
}

function show() {
  const { findings, text } = latest;
  const shown = findings.find((finding) => keyOf(finding) === chosen) ?? findings[0];
  const partner = findings.find((f) => f.subject === shown.partner && f.rank === shown.rank);
  showFinding(shown, text);
  showPipeline(shown?.ops.length ? shown : partner);
  showPlots(shown?.trend.length ? shown : partner);
  showSubjects(findings, shown);
}

async function poll() {
  try {
    const response = await fetch("diagnosis", { signal: AbortSignal.timeout(10000) });
    if (!response.ok) throw new Error(`status ${response.status}`);
    latest = await response.json();
    setText("status", `Live, over the last ${duration(latest.window_seconds)}`);
    byId("status").className = "";
    show();
  } catch (error) {
    setText("status", `The endpoint does not answer (${error.message}). This is its last state.`);
    byId("status").className = "lost";
  }
  setTimeout(poll, 1000);
}

document.querySelector("tbody").addEventListener("click", (event) => {
  chosen = event.target.closest("button")?.value ?? chosen;
  show();
});
poll();
