// Drawing only: every median, band, front and layout comes from the coordinator's analysis.

import { BOTTOM, HEIGHT, TOP, WIDTH, frame, linear, logarithmic } from "./axes.js";
import { html, svg } from "./elements.js";
import { number, numberFormat } from "./numbers.js";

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

export function curveChart({ label, spans, targets, curves }, view) {
  const last = Math.max(1, ...curves.map((curve) => curve.generations.at(-1)));
  const generations =
    last > view.logarithmic_after ? logarithmic(last) : linear([0, last], { margin: 0, smallestStep: 1 });
  const values = curves.flatMap((curve) => [curve.median, curve.low, curve.high].flat());
  const heights = linear([...spans, ...values.filter(Number.isFinite)]);
  const { chart, x, y } = frame(generations, heights, "Generation", label);
  const lines = [];
  for (const curve of curves) {
    const treatment = view.treatments[curve.treatment];
    const along = (column, firm = true) =>
      curve.generations
        .map((generation, k) => [x(generation), y(column[k])])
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
  return withReadout(chart, x, curves, view.treatments, targets);
}

function withReadout(chart, x, curves, treatments, targets) {
  const [tip, rule] = [html("div", { hidden: "" }), svg("path", { class: "axis" })];
  const generations = curves.flatMap((curve) => curve.generations);
  chart.append(rule);
  chart.addEventListener("pointermove", (event) => {
    const pointer = new DOMPoint(event.x, event.y).matrixTransform(chart.getScreenCTM().inverse());
    const away = (generation) => Math.abs(x(generation) - pointer.x);
    const nearest = generations.reduce((a, b) => (away(b) < away(a) ? b : a));
    const shown = curves
      .filter((curve) => nearest <= curve.generations.at(-1))
      .map((curve) => [curve, Math.max(0, curve.generations.findLastIndex((one) => one <= nearest))]);
    const format = numberFormat(shown.map(([curve, k]) => curve.median[k]), targets);
    const rows = shown.map(([curve, k]) => {
      const treatment = treatments[curve.treatment];
      const runs = html("small", {}, ` n=${curve.runs[k]}`);
      const value = html("b", {}, ` ${format(curve.median[k])}`);
      return html("div", {}, key(treatment, curve.treatment), treatment.name.slice(0, 24), value, runs);
    });
    tip.replaceChildren(html("small", {}, `Generation ${number(nearest)}`), ...rows);
    tip.className = `tip ${pointer.x > WIDTH / 2 ? "left" : "right"}`;
    tip.hidden = false;
    rule.setAttribute("d", `M${x(nearest)} ${TOP}V${HEIGHT - BOTTOM}`);
  });
  chart.addEventListener("pointerleave", () => {
    tip.hidden = true;
    rule.removeAttribute("d");
  });
  return html("div", { class: "chart" }, chart, tip);
}

export function frontChart({ leading, trailing }, column, name, color) {
  const all = [...leading, ...trailing];
  const scale = (k) => linear(all.map((scores) => scores[k]));
  const { chart, x, y } = frame(scale(0), scale(column), "Fitness", name);
  const place = (scores) => [x(scores[0]), y(scores[column])];
  const dot = ([cx, cy], style) => svg("circle", { cx, cy, fill: color, ...style });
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
