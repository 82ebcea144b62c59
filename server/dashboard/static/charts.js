// Drawing only: every median, band, front and layout comes from the coordinator's analysis.

import { html, number, svg } from "./elements.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [400, 230, 52, 16, 8, 36];
const DASHES = ["", "7 2", "", "2 1.5", "", "7 2 2 2", "4 4", "10 3"]; // a cue beside colour

const points = (pairs) => pairs.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join(" ");

function stroke(treatment, index) {
  const dashes = DASHES[index % DASHES.length] || "none";
  return { stroke: treatment.color, "stroke-dasharray": dashes, "stroke-width": 1.8, fill: "none" };
}

export function key(treatment, index) {
  const line = svg("path", { d: "M0 6H26", ...stroke(treatment, index), "stroke-width": 3 });
  return svg("svg", { class: "key", viewBox: "0 0 26 12" }, line);
}

function linear(values, from, to, { margin = 0.04, smallestStep = 0 } = {}) {
  let low = values.reduce((a, b) => Math.min(a, b));
  let high = values.reduce((a, b) => Math.max(a, b));
  const flat = high - low <= 1e-9 * Math.abs(high);
  const room = flat ? Math.abs(low) / 10 || 1 : (high - low) * margin;
  [low, high] = [low - room, high + room];
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const round = [1, 2, 5, 10].map((k) => k * power).find((k) => (high - low) / k <= 7);
  const step = Math.max(round, smallestStep);
  const first = Math.ceil(low / step);
  const ticks = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => (first + k) * step);
  return { ticks, at: (value) => from + ((value - low) / (high - low)) * (to - from) };
}

function logarithmic(last, from, to) {
  const powers = Array.from({ length: Math.floor(Math.log10(last)) }, (_, k) => 10 ** (k + 1));
  return { ticks: [0, ...powers], at: (x) => from + (Math.log1p(x) / Math.log1p(last)) * (to - from) };
}

function frame(x, y, xLabel, label) {
  const floor = HEIGHT - BOTTOM;
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    y.ticks.map((tick) => [
      svg("path", { class: "rule", d: `M${LEFT} ${y.at(tick)}H${WIDTH - RIGHT}` }),
      svg("text", { x: LEFT - 6, y: y.at(tick) + 4, "text-anchor": "end" }, number(tick)),
    ]),
    x.ticks.map((tick) => [
      svg("path", { class: "axis", d: `M${x.at(tick)} ${floor}v4` }),
      svg("text", { x: x.at(tick), y: floor + 16, "text-anchor": "middle" }, number(tick)),
    ]),
    svg("path", { class: "axis", d: `M${LEFT} ${floor}H${WIDTH - RIGHT}` }),
    svg("text", { x: (LEFT + WIDTH - RIGHT) / 2, y: HEIGHT - 4, "text-anchor": "middle" }, xLabel),
  );
}

export function curveChart({ label, spans, curves }, view) {
  const last = Math.max(1, ...curves.map((curve) => curve.generations.at(-1)));
  const x =
    last > view.logarithmic_after
      ? logarithmic(last, LEFT, WIDTH - RIGHT)
      : linear([0, last], LEFT, WIDTH - RIGHT, { margin: 0, smallestStep: 1 });
  const values = curves.flatMap((curve) => [curve.median, curve.low, curve.high].flat());
  const y = linear([...spans, ...values.filter(Number.isFinite)], HEIGHT - BOTTOM, TOP);
  const chart = frame(x, y, "Generation", label);
  const lines = [];
  for (const curve of curves) {
    const treatment = view.treatments[curve.treatment];
    const along = (column, firm = true) =>
      curve.generations
        .map((generation, k) => [x.at(generation), y.at(column[k])])
        .filter((_, k) => column[k] !== null && (curve.firm[k] || !firm));
    const band = points([...along(curve.low), ...along(curve.high).reverse()]);
    const [whole, style] = [along(curve.median, false), stroke(treatment, curve.treatment)];
    const [cx, cy] = whole.at(-1);
    chart.append(svg("polygon", { points: band, fill: treatment.color, opacity: 0.14 }));
    lines.push(
      svg("polyline", { points: points(whole), ...style, "stroke-width": 1, opacity: 0.4 }),
      svg("polyline", { class: "median", points: points(along(curve.median)), ...style }),
      svg("circle", { cx, cy, r: 2.5, fill: treatment.color }),
    );
  }
  chart.append(...lines);
  return withReadout(chart, x, curves, view.treatments);
}

function withReadout(chart, x, curves, treatments) {
  const [tip, rule] = [html("div", { hidden: "" }), svg("path", { class: "axis" })];
  const generations = curves.flatMap((curve) => curve.generations);
  chart.append(rule);
  chart.addEventListener("pointermove", (event) => {
    const pointer = new DOMPoint(event.x, event.y).matrixTransform(chart.getScreenCTM().inverse());
    const away = (generation) => Math.abs(x.at(generation) - pointer.x);
    const nearest = generations.reduce((a, b) => (away(b) < away(a) ? b : a));
    const rows = curves.flatMap((curve) => {
      if (nearest > curve.generations.at(-1)) return [];
      const k = Math.max(0, curve.generations.findLastIndex((generation) => generation <= nearest));
      const treatment = treatments[curve.treatment];
      const runs = html("small", {}, ` n=${curve.runs[k]}`);
      const value = html("b", {}, ` ${number(curve.median[k])}`);
      return html("div", {}, key(treatment, curve.treatment), treatment.name.slice(0, 24), value, runs);
    });
    tip.replaceChildren(html("small", {}, `Generation ${number(nearest)}`), ...rows);
    tip.className = `tip ${pointer.x > WIDTH / 2 ? "left" : "right"}`;
    tip.hidden = false;
    rule.setAttribute("d", `M${x.at(nearest)} ${TOP}V${HEIGHT - BOTTOM}`);
  });
  chart.addEventListener("pointerleave", () => {
    tip.hidden = true;
    rule.removeAttribute("d");
  });
  return html("div", { class: "chart" }, chart, tip);
}

export function frontChart({ leading, trailing }, column, name, color) {
  const all = [...leading, ...trailing];
  const x = linear(all.map((scores) => scores[0]), LEFT, WIDTH - RIGHT);
  const y = linear(all.map((scores) => scores[column]), HEIGHT - BOTTOM, TOP);
  const place = (scores) => [x.at(scores[0]), y.at(scores[column])];
  const dot = ([cx, cy], style) => svg("circle", { cx, cy, fill: color, ...style });
  const chart = frame(x, y, "Fitness", name);
  chart.append(...trailing.map((scores) => dot(place(scores), { r: 2, opacity: 0.25 })));
  if (leading[0].length === 2) {
    chart.append(svg("polyline", { points: points(leading.map(place)), stroke: color, fill: "none" }));
  }
  chart.append(...leading.map((scores) => dot(place(scores), { r: 4, stroke: "#fff" })));
  return [html("small", {}, name), chart];
}

export function networkChart({ nodes, links }) {
  const place = (node) => [10 + 380 * node.x, 228 - 208 * node.y];
  const radius = Math.min(8, 42 / Math.sqrt(nodes.length));
  return svg(
    "svg",
    { viewBox: "0 0 400 245", role: "img", "aria-label": "The champion, coloured by module" },
    links.map(([source, target, positive, width, color]) =>
      svg("polyline", {
        points: points([place(nodes[source]), place(nodes[target])]),
        stroke: color,
        "stroke-width": width,
        "stroke-dasharray": positive ? "none" : "4 3",
        opacity: 0.7,
      }),
    ),
    nodes.map((node) => {
      const [cx, cy] = place(node);
      const name = svg("title", {}, `${node.id} (${node.role})`);
      return svg("circle", { cx, cy, r: radius, fill: node.color, stroke: "#fff" }, name);
    }),
  );
}

export function sparkline(rates, slots) {
  const most = Math.max(1, ...rates);
  const line = rates.map((rate, k) => [200 - (200 * (rates.length - 1 - k)) / slots, 42 - (38 * rate) / most]);
  return svg(
    "svg",
    { viewBox: "0 0 200 44", role: "img", "aria-label": "Throughput lately" },
    svg("path", { class: "rule", d: "M0 42H200" }),
    svg("polygon", { points: points([[line[0][0], 42], ...line, [200, 42]]), fill: "#dcecf7" }),
    svg("polyline", { points: points(line), stroke: "#0072B2", "stroke-width": 1.5, fill: "none" }),
  );
}
