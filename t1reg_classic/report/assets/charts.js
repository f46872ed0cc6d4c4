// The two charts, as SVG in a 420 x 360 box.

const BOX = { left: 64, right: 408, top: 10, bottom: 316 };

function add(parent, tag, attributes, text = "") {
  const node = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

// Round values that cover low to high in about five steps.
function ticks(low, high) {
  const rough = (high - low || 1) / 5;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  const first = Math.floor(low / step);
  const count = Math.max(Math.ceil(high / step) - first, 1) + 1;
  return Array.from({ length: count }, (_, k) => Number(((first + k) * step).toPrecision(6)));
}

function linear(values, from, to) {
  return (value) => from + ((to - from) * (value - values[0])) / (values.at(-1) - values[0]);
}

// Clears a chart, draws its grid and titles, and returns the function that places a y value.
function startChart(svg, low, high, xTitle, yTitle) {
  svg.replaceChildren();
  const levels = ticks(low, high);
  const y = linear(levels, BOX.bottom, BOX.top);
  for (const level of levels) {
    const label = Math.abs(level) >= 1e5 ? level.toExponential() : level;
    add(svg, "line", { class: "grid", x1: BOX.left, x2: BOX.right, y1: y(level), y2: y(level) });
    add(svg, "text", { class: "y", x: BOX.left - 6, y: y(level) + 4 }, label);
  }
  add(svg, "text", { x: (BOX.left + BOX.right) / 2, y: 352 }, xTitle);
  add(svg, "text", { transform: `translate(11 ${BOX.bottom / 2}) rotate(-90)` }, yTitle);
  return y;
}

// `times` is null without a clock, and holds Infinity for an unprepared frame.
function drawCurve(svg, { times, before, after, excluded, model }) {
  const at = times ?? after.map((_, frame) => frame);
  // An unprepared frame would squeeze the others into a corner, so it stands past a gap.
  const finite = at.filter(Number.isFinite).sort((a, b) => a - b);
  const apart = times && finite.at(-1) >= 1e4 && finite.at(-1) > 2 * finite.at(-2);
  const last = finite.at(apart ? -2 : -1) ?? 1;
  const far = at.find((time) => time > last);
  const marks = ticks(0, last);
  const near = linear(marks, BOX.left, BOX.right - (far ? 56 : 8));
  const x = (time) => (time > marks.at(-1) ? BOX.right - 14 : near(time));

  const steps = Array.from({ length: model ? 201 : 0 }, (_, k) => (k * marks.at(-1)) / 200);
  const values = [0, ...before, ...after, ...steps.map((t) => model(t))].filter(Number.isFinite);
  const xTitle = times ? "Time after the preparation pulse, ms" : "Frame";
  const y = startChart(svg, Math.min(...values), Math.max(...values), xTitle, "Signal");
  for (const mark of marks) add(svg, "text", { x: x(mark), y: BOX.bottom + 17 }, mark);
  if (far) add(svg, "text", { x: x(far), y: BOX.bottom + 17 }, Number.isFinite(far) ? far : "∞");
  if (model) {
    const points = steps.map((time) => `${x(time)},${y(model(time))}`).join(" ");
    add(svg, "polyline", { class: "model", points });
  }
  for (const [samples, kind] of [[before, "before"], [after, "after"]]) {
    samples.forEach((value, frame) => {
      if (!Number.isFinite(value)) return;
      const name = kind === "after" && excluded.includes(frame) ? "excluded" : kind;
      const dot = add(svg, "circle", { class: name, cx: x(at[frame]), cy: y(value), r: 4 });
      add(dot, "title", {}, `Frame ${frame}: ${Number(value.toPrecision(3))}`);
    });
  }
}

function drawMotion(svg, { order, here, body, current, suspects }) {
  const y = startChart(svg, 0, Math.max(2, ...here, ...body), "Frame, in playing order", "mm");
  const width = (BOX.right - BOX.left) / order.length;
  const bar = (name, x, share, top) =>
    add(svg, "rect", { class: name, x, width: share * width, y: top, height: BOX.bottom - top });
  order.forEach((frame, place) => {
    const left = BOX.left + place * width;
    if (frame === current) bar("current", left, 1, BOX.top);
    bar("after", left + 0.12 * width, 0.46, y(here[frame]));
    bar("before", left + 0.6 * width, 0.28, y(body[frame]));
    const suspect = suspects.includes(frame);
    if (suspect || place % Math.ceil(order.length / 18) === 0) {
      const position = { x: left + width / 2, y: BOX.bottom + 17 };
      add(svg, "text", { class: suspect ? "suspect" : "", ...position }, frame);
    }
  });
}
