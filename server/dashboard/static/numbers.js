// Numbers as text, by the rules of number_format in analysis/wording.py.

const EXACT = 17; // significant digits that tell any two numbers apart
const PLAIN_BELOW = 1e12;

const isClose = (a, b) => Math.abs(a - b) <= 1e-14 * Math.max(Math.abs(a), Math.abs(b));

function rounded(value, fewest, targets) {
  const [size, whole] = [Math.abs(value), Math.round(value)];
  const wholeDigits = size < PLAIN_BELOW ? String(Math.abs(whole)).length : 0;
  const limits = size < PLAIN_BELOW && !isClose(value, whole) ? [...targets, whole] : targets;
  for (let digits = Math.max(fewest, wholeDigits); digits < EXACT; digits++) {
    const shown = Number(value.toPrecision(digits));
    if (limits.every((at) => Math.sign(shown - at) === Math.sign(value - at))) return shown;
  }
  return value;
}

function written(value) {
  const size = Math.abs(value);
  if (size >= PLAIN_BELOW || (size < 1e-4 && size > 0)) return value.toExponential();
  return (value + 0).toLocaleString("en", { maximumSignificantDigits: EXACT });
}

// A function that writes `values` with enough digits to tell them apart. It writes each of
// `targets` exactly and keeps other numbers on their own side of it. Only a whole number looks whole.
export function numberFormat(values = [], targets = []) {
  const sorted = [...values, ...targets].filter(Number.isFinite).toSorted((a, b) => a - b);
  const neighbours = sorted.slice(1).map((high, k) => [sorted[k], high]).filter((pair) => !isClose(...pair));
  let digits = 4;
  const alike = ([low, high]) => rounded(low, digits, []) >= rounded(high, digits, []);
  while (digits < EXACT && neighbours.some(alike)) digits++;
  return (value) => (Number.isFinite(value) ? written(rounded(value, digits, targets)) : "-");
}

export const number = numberFormat();
