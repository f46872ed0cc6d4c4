// The images and controls. Arrays come from page.py, already turned, as (slices, frames, rows, columns).

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const [columns, rows] = data.size;
const arrays = {};
const state = { slice: 0, place: 0, zoom: 1, point: [0, 0], centre: [0, 0], timer: null };

const GREY = Array.from({ length: 256 }, (_, level) => [level, level, level]);
const scales = {
  t1: { table: data.lipari, low: 0, high: data.t1_top_ms, unit: " ms" },
  sd: { table: GREY, low: 0, high: data.t1_top_ms / 10, unit: " ms", floor: 24 },
  r2: { table: GREY, low: 0.9, high: 1, unit: "", floor: 24 },
};

// Undoes page.py's `_pack`.
async function unpack({ shape, low, step, bytes }) {
  const text = atob(bytes);
  const packed = new Uint8Array(text.length);
  for (let k = 0; k < text.length; k++) packed[k] = text.charCodeAt(k);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const count = shape.reduce((a, b) => a * b);
  const wrap = 256 ** (planes.length / count);
  let code = 0;
  const values = new Float32Array(count).map((_, k) => {
    code = (code + planes[k] + 256 * (planes[count + k] ?? 0)) % wrap;
    const root = low + (code - 1) * step;
    return code ? root * Math.abs(root) : NaN;
  });
  return { shape, values };
}

function imageOf(name, frame = 0) {
  const { shape, values } = arrays[name];
  const count = shape[2] * shape[3];
  const start = (state.slice * shape[1] + frame) * count;
  return values.subarray(start, start + count);
}

function valueAt(name, frame = 0) {
  const [, , height, width] = arrays[name].shape;
  const column = Math.floor(((state.point[0] + 0.5) * width) / columns);
  const row = Math.floor(((state.point[1] + 0.5) * height) / rows);
  return imageOf(name, frame)[row * width + column];
}

const slice = () => data.slices[state.slice];
const currentFrame = () => slice().order[state.place];
const times = () => slice().times_ms?.map((time) => time ?? Infinity);
const samples = (name) => (arrays[name] ? slice().order.map((_, k) => valueAt(name, k)) : []);

// The part of the image in view, in pixels.
function viewport() {
  const [width, height] = [columns / state.zoom, rows / state.zoom];
  const start = (centre, part, all) => Math.min(Math.max(centre + 0.5 - part / 2, 0), all - part);
  const [left, top] = [start(state.centre[0], width, columns), start(state.centre[1], height, rows)];
  return { left, top, width, height };
}

function paint(canvas, values, width, { table, low, high, floor = 0 }) {
  const pixels = new ImageData(width, values.length / width);
  const gain = (256 - floor) / (high - low);
  values.forEach((value, k) => {
    const level = Math.min(Math.max(Math.floor((value - low) * gain), 0) + floor, 255);
    if (!Number.isNaN(level)) pixels.data.set(table[level], 4 * k);
    pixels.data[4 * k + 3] = 255;
  });
  Object.assign(canvas, { width, height: pixels.height });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

function drawImage(id, values, scale, guides = false) {
  const canvas = byId(id);
  const width = canvas.clientWidth;
  const height = (width * data.size_mm[1]) / data.size_mm[0];
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  const view = viewport();
  const source = paint(document.createElement("canvas"), values, columns, scale);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.imageSmoothingEnabled = guides; // maps keep their pixels, so that no value is invented
  pen.drawImage(source, view.left, view.top, view.width, view.height, 0, 0, width, height);

  const onScreen = ([column, row]) => [
    ((column / data.step + 0.5 - view.left) * width) / view.width,
    ((row / data.step + 0.5 - view.top) * height) / view.height,
  ];
  const outlined = byId("contours")?.checked && !["t1-before", "sd"].includes(id);
  for (const { points, tone } of outlined ? slice().lines : []) {
    const isArc = tone === "review" || tone === "fail";
    if (isArc && id !== "t1-after") continue;
    pen.beginPath();
    for (const point of points) pen.lineTo(...onScreen(point));
    const lineWidth = isArc ? 4 : 1.2;
    Object.assign(pen, { strokeStyle: "#0007", lineWidth: lineWidth + 1.6 }).stroke();
    Object.assign(pen, { strokeStyle: data.tones[tone], lineWidth }).stroke();
  }

  pen.beginPath();
  const x = ((state.point[0] + 0.5 - view.left) * width) / view.width;
  const y = ((state.point[1] + 0.5 - view.top) * height) / view.height;
  // Over playing frames with no contours the cross spans the image, as a fixed mark to judge motion against.
  const reach = guides && !outlined ? width + height : 13;
  for (const [dx, dy] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
    pen.moveTo(x + 5 * dx, y + 5 * dy);
    pen.lineTo(x + reach * dx, y + reach * dy);
  }
  const strokes = guides ? [["#5fc4f599", 1]] : [["#000", 4], ["#00ffd0", 2]];
  for (const [strokeStyle, lineWidth] of strokes) Object.assign(pen, { strokeStyle, lineWidth }).stroke();

  Object.assign(pen, { font: "13px sans-serif", textAlign: "center", textBaseline: "middle" });
  const label = (text, x, y, span = pen.measureText(text).width, ink = "#fff") => {
    pen.fillStyle = "#000b";
    pen.fillRect(x - span / 2 - 3, y - 9, span + 6, 20);
    pen.fillStyle = ink;
    pen.fillText(text, x, y + 1);
  };
  const places = [[13, height / 2], [width - 13, height / 2], [width / 2, 9], [width / 2, height - 11]];
  data.edges.forEach((side, k) => label(side, ...places[k]));
  for (const { at, text, tone } of outlined && id === "t1-after" ? slice().marks : []) {
    label(text, ...onScreen(at), undefined, data.tones[tone]);
  }
  const rulerMm = ticks(0, data.size_mm[0] / state.zoom / 1.5)[1];
  const ruler = (rulerMm * width * state.zoom) / data.size_mm[0];
  label(`${rulerMm} mm`, 8 + ruler / 2, height - 16, ruler);
  pen.fillRect(8, height - 8, ruler, 2);
}

function drawBars() {
  for (const bar of document.querySelectorAll(".bar")) {
    const scale = scales[bar.dataset.for];
    const value = (share) => scale.low + share * (scale.high - scale.low);
    const ramp = Float32Array.from({ length: 256 }, (_, k) => value((k + 0.5) / 256));
    const labels = document.createElement("div");
    for (const share of [0, 0.25, 0.5, 0.75, 1]) {
      add(labels, "span", {}, Number(value(share).toFixed(3)) + (share === 1 ? scale.unit : ""));
    }
    bar.replaceChildren(paint(document.createElement("canvas"), ramp, 256, scale), labels);
  }
}

function drawMaps() {
  if (!arrays.t1) return;
  const hidden = byId("hide-noise").checked ? imageOf("noise") : [];
  const map = (name) => imageOf(name).map((value, k) => (hidden[k] ? NaN : value));
  if (arrays.t1_before) drawImage("t1-before", map("t1_before"), scales.t1);
  drawImage("t1-after", map("t1"), scales.t1);
  if (arrays.scanner) drawImage("scanner", map("scanner"), scales.t1);
  drawImage("sd", map("sd"), scales.sd);
  drawImage("r-squared", map("r_squared"), scales.r2);
  drawBars();
  byId("top-value").textContent = `${scales.t1.high} ms`;
}

function drawFrames() {
  const frame = currentFrame();
  const scale = { table: GREY, low: 0, high: slice().white[frame] };
  for (const name of ["before", "after"]) {
    if (arrays[name]) drawImage(`frames-${name}`, imageOf(name, frame).map(Math.abs), scale, true);
  }
  const time = times()?.[frame];
  const parts = [`Frame ${frame}`];
  if (time !== undefined) parts.push(time === Infinity ? "unprepared" : `${Math.round(time)} ms`);
  if (data.excluded.includes(frame)) parts.push("left out of the fit");
  else if (slice().suspects.includes(frame)) parts.push("suspect");
  byId("frame-label").textContent = parts.join(" · ");
  byId("frame").value = state.place;
  if (arrays.motion) {
    const { order, suspects, motion_mm: body } = slice();
    drawMotion(byId("motion"), { order, suspects, body, here: samples("motion"), current: frame });
  }
}

// The fitted signal at the marked point as a function of time, or null without a fit.
function modelAtPoint() {
  if (!arrays.t1 || Number.isNaN(valueAt("t1"))) return null;
  const [a, b, t1Star] = ["a", "b", "t1_star"].map((name) => valueAt(name));
  // Where the repetition time changes, each time takes that of the frame nearest to it.
  const gap = (time) => times().map((own) => Math.abs(own - time));
  const repetition = (time) => slice().repetition_ms?.[gap(time).indexOf(Math.min(...gap(time)))] ?? Infinity;
  const signal = (time) => a * (1 + Math.exp(-repetition(time) / t1Star)) - b * Math.exp(-time / t1Star);
  return data.signed ? signal : (time) => Math.abs(signal(time));
}

function drawPoint() {
  const model = modelAtPoint();
  const [before, after] = [samples("before"), samples("after")];
  drawCurve(byId("curve"), { times: times(), before, after, excluded: data.excluded, model });

  const voxel = [];
  data.axes.forEach((axis, k) => (voxel[axis] = data.indices[k][state.point[k]]));
  const shown = (name, digits = 0) => (Number.isNaN(valueAt(name)) ? "–" : valueAt(name).toFixed(digits));
  const details = [`Voxel ${voxel.join(",")}`];
  const readout = byId("readout");
  readout.replaceChildren();
  if (model) {
    add(readout, "b", {}, `T1 ${shown("t1")} ± ${shown("sd")} ms`);
    details.push(`R² ${shown("r_squared", 3)}`);
    if (arrays.t1_before) details.push(`before: ${shown("t1_before")} ms`);
  } else if (arrays.t1) {
    add(readout, "b", {}, `No T1: ${data.statuses[Math.round(valueAt("status"))]}`);
  }
  readout.append(details.join(" · "));

  const key = byId("curve-key");
  key.replaceChildren();
  for (const [present, kind, text] of [
    [before.length, "hollow", "before"],
    [true, "after", before.length ? "after correction" : "samples"],
    [data.excluded.length, "excluded", "left out"],
    [model, "model", "fit"],
  ]) {
    if (!present) continue;
    add(key, "i", { class: `key ${kind}` });
    key.append(text);
  }
  if (data.scheme === "shmolli") key.append(". ShMOLLI fits the 2nd and 3rd samples only where T1 is short.");
}

function drawAll() {
  drawMaps();
  drawFrames();
  drawPoint();
}

function play(on) {
  clearInterval(state.timer);
  const step = () => {
    state.place = (state.place + 1) % slice().order.length;
    drawFrames();
  };
  state.timer = on ? setInterval(step, 250) : null;
  byId("play").textContent = on ? "Pause" : "Play";
}

function showSlice(index) {
  const point = data.slices[index].start;
  Object.assign(state, { slice: index, point, centre: point });
  byId("slice").value = index;
  for (const part of document.querySelectorAll("[data-slice]")) part.hidden = Number(part.dataset.slice) !== index;
  drawAll();
}

function mark(event) {
  const box = event.target.getBoundingClientRect();
  const view = viewport();
  const column = view.left + (view.width * (event.clientX - box.left)) / box.width;
  const row = view.top + (view.height * (event.clientY - box.top)) / box.height;
  const inside = (value, count) => Math.min(Math.max(Math.floor(value), 0), count - 1);
  state.point = [inside(column, columns), inside(row, rows)];
  drawAll();
}

function onInput(id, change) {
  byId(id).addEventListener("input", (event) => change(Number(event.target.value)));
}

async function start() {
  for (const [name, packed] of Object.entries(data.arrays)) arrays[name] = await unpack(packed);
  data.slices.forEach(({ verdict }, k) => byId("slice").add(new Option(`${k} ${verdict}`, k)));
  byId("slice-control").hidden = data.slices.length === 1;
  byId("frame").max = slice().order.length - 1;
  byId("top").value = scales.t1.high;
  byId("zoom").value = state.zoom;

  onInput("slice", showSlice);
  onInput("zoom", (zoom) => {
    Object.assign(state, { zoom, centre: state.point });
    drawAll();
  });
  onInput("top", (top) => {
    scales.t1.high = top;
    drawMaps();
  });
  onInput("frame", (place) => {
    play(false);
    state.place = place;
    drawFrames();
  });
  onInput("hide-noise", drawMaps);
  byId("contours")?.addEventListener("input", drawAll);
  byId("play").addEventListener("click", () => play(state.timer === null));
  for (const canvas of document.querySelectorAll(".image")) canvas.addEventListener("click", mark);
  addEventListener("resize", drawAll);

  showSlice(data.first_slice);
  play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
  document.body.dataset.ready = "true";
}

start();
