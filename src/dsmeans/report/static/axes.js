// The map's axes in the user's units: their ticks, and the digits that a value needs.

const signed = (bend) => (value) => Math.sign(value) * bend(Math.abs(value));
// As in shown_columns.py: from a value to its place on the axis, and back.
const SCALES = {
  linear: () => ({ place: (value) => value, value: (place) => place }),
  log1p: (unit) => ({
    place: signed((size) => Math.log1p(size / unit)),
    value: signed((size) => Math.expm1(size) * unit),
  }),
  log: () => ({ place: Math.log, value: Math.exp }),
};
const MIN_TICKS = 3;
// A tick takes this much of an axis, or across, this much and its text.
const TICK_PIXELS = 28;
const CHARACTER_PIXELS = 7;

// Making a format takes far longer than using one, and a map has thousands of values.
const formats = [];
const formatWith = (decimals) =>
  (formats[decimals] ??= new Intl.NumberFormat("en", { maximumFractionDigits: decimals }));

// Down to the first digit of `step`.
function numberText(value, step) {
  const decimals = -Math.floor(Math.log10(step) + 1e-9);
  const isPlain = Math.abs(value) < 1e15 && decimals <= 12;
  const text = isPlain ? formatWith(Math.max(0, decimals)).format(value) : String(Number(value.toPrecision(6)));
  return text.replace(/^-0$/, "0").replace("-", "−");
}

// A place in the user's units, to about a pixel of the range in view.
function valueText({ scale, unit, range }, place) {
  const { value } = SCALES[scale](unit);
  return numberText(value(place), value(place + (range[1] - range[0]) / 1000) - value(place));
}

// Ever finer sets of round numbers, each as its value and the size of its last digit.
function* roundNumbers(low, high) {
  const top = Math.ceil(Math.log10(Math.max(Math.abs(low), Math.abs(high))));
  const powers = Array.from({ length: Math.max(top, 0) + 7 }, (_, i) => 10 ** (i - 6));
  for (const leads of [[1], [1, 2, 5]]) {
    const sizes = powers.flatMap((power) => leads.map((lead) => [lead * power, power]));
    yield [[0, 1], ...sizes.flatMap(([size, digit]) => [[size, digit], [-size, digit]])];
  }
  const power = 10 ** Math.floor(Math.log10(high - low));
  for (const step of [power, power / 2, power / 5, power / 10]) {
    const first = Math.ceil(low / step);
    yield Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => [(first + i) * step, step]);
  }
}

// Plotly's own log axis has no place for zero or less, so a logged column gets its ticks here.
function logTicks({ scale, unit, range }, pixels, isAcross) {
  const { place, value } = SCALES[scale](unit);
  const apart = (a, b) => (Math.abs(a.at - b.at) / (range[1] - range[0])) * pixels;
  const room = (a, b) => TICK_PIXELS + (isAcross * CHARACTER_PIXELS * (a.text.length + b.text.length)) / 2;
  let best = [];
  for (const numbers of roundNumbers(...range.map(value))) {
    const ticks = [];
    for (const [number, digit] of numbers) {
      const tick = { at: place(number), text: numberText(number, digit) };
      const isInView = tick.at >= range[0] && tick.at <= range[1];
      if (isInView && ticks.every((other) => apart(tick, other) >= room(tick, other))) ticks.push(tick);
    }
    if (ticks.length > best.length) best = ticks;
    if (best.length >= MIN_TICKS) break;
  }
  return { tickvals: best.map(({ at }) => at), ticktext: best.map(({ text }) => text) };
}

function axisLayout(axis, pixels, isAcross) {
  const layout = { range: [...axis.range], fixedrange: false, visible: axis.name !== undefined };
  if (!layout.visible) return layout;
  if (axis.scale !== "linear") {
    return { ...layout, title: { text: `${axis.name} (log)` }, ...logTicks(axis, pixels, isAcross) };
  }
  return { ...layout, title: { text: axis.name }, exponentformat: "SI", separatethousands: true };
}
