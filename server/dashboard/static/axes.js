// A chart's scales, ticks and frame. The margins make room for the ticks' labels.

import { svg } from "./elements.js";
import { numberFormat } from "./numbers.js";

export const [WIDTH, HEIGHT, TOP, BOTTOM] = [400, 230, 8, 36];
const [LEAST_LEFT, LEAST_RIGHT] = [52, 16];
const CHARACTER = 7; // the width of a digit in a label, at most

// A scale has its ticks, and gives any value's place along the axis as a share from 0 to 1.

export function linear(values, { margin = 0.04, smallestStep = 0 } = {}) {
  let low = values.reduce((a, b) => Math.min(a, b));
  let high = values.reduce((a, b) => Math.max(a, b));
  const flat = high - low <= 1e-12 * Math.abs(high);
  const room = flat ? Math.abs(low) / 10 || 1 : (high - low) * margin;
  [low, high] = [low - room, high + room];
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const round = [1, 2, 5, 10].map((k) => k * power).find((k) => (high - low) / k <= 7);
  const step = Math.max(round, smallestStep);
  const first = Math.ceil(low / step);
  const tick = (_, k) => Number(((first + k) * step).toPrecision(15));
  const ticks = Array.from({ length: Math.floor(high / step) - first + 1 }, tick);
  return { ticks, share: (value) => (value - low) / (high - low) };
}

export function logarithmic(last) {
  const powers = Array.from({ length: Math.floor(Math.log10(last)) }, (_, k) => 10 ** (k + 1));
  return { ticks: [0, ...powers], share: (value) => Math.log1p(value) / Math.log1p(last) };
}

function labelled({ ticks }) {
  const labels = ticks.map(numberFormat([], ticks));
  return { labels, width: CHARACTER * Math.max(0, ...labels.map((label) => label.length)) };
}

// An empty chart, with the functions that place a value on each of its axes.
export function frame(xScale, yScale, xLabel, label) {
  const [across, up] = [labelled(xScale), labelled(yScale)];
  const left = Math.max(LEAST_LEFT, up.width + 8, across.width / 2);
  const [right, floor] = [WIDTH - Math.max(LEAST_RIGHT, across.width / 2), HEIGHT - BOTTOM];
  const x = (value) => left + xScale.share(value) * (right - left);
  const y = (value) => floor + yScale.share(value) * (TOP - floor);
  const gap = Math.min(...xScale.ticks.slice(1).map((tick, k) => x(tick) - x(xScale.ticks[k])));
  const every = Math.max(1, Math.ceil((across.width + 4) / gap)); // so that labels don't touch
  const chart = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    yScale.ticks.map((tick, k) => [
      svg("path", { class: "rule", d: `M${left} ${y(tick)}H${right}` }),
      svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, up.labels[k]),
    ]),
    xScale.ticks.map((tick, k) => [
      svg("path", { class: "axis", d: `M${x(tick)} ${floor}v4` }),
      k % every === 0 && svg("text", { x: x(tick), y: floor + 16, "text-anchor": "middle" }, across.labels[k]),
    ]),
    svg("path", { class: "axis", d: `M${left} ${floor}H${right}` }),
    svg("text", { x: (left + right) / 2, y: HEIGHT - 4, "text-anchor": "middle" }, xLabel),
  );
  return { chart, x, y };
}
