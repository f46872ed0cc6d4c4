// The two large views of the selected slice, its map and its film, with their range and window.

import { $, figure, put, svg } from "./dom.js";
import * as overlay from "./overlay.js";
import { attachPointer } from "./pointer.js";
import { QUANTITIES, current, onChange, shownHeart, state, update } from "./state.js";
import { SIDE, Viewer, cameraOf, framing } from "./viewer.js";

const map = new Viewer($("#map"));
const film = new Viewer($("#film"));
const readout = svg("text", { x: 8, y: SIDE - 12, class: "corner" });
const frameLabel = svg("text", { x: 8, y: 14, class: "corner" });

const rangeOf = (quantity) => state.ranges[quantity] ?? state.examination.ranges[quantity];

export const mapAddress = (slice, quantity) => (quantity === "ecv" ? slice.ecv : slice.t1);

export const paintMap = (stack, quantity) =>
  stack.paint(0, ...rangeOf(quantity), state.examination.colours);

// The window's level and width are shares of the brightest signal around the heart.
export function paintFrame(stack, slice, frame) {
  const { level, width, equalise } = state.window;
  const { centre, span } = framing(slice, 1.2);
  const peaks = stack.peaks(
    centre,
    slice.spacing_mm.map((size) => span / size / 2),
  );
  const peak = equalise ? peaks[frame] : Math.max(...peaks);
  return stack.paint(frame, peak * (level - width / 2), peak * (level + width / 2));
}

function layers(matrix, slice) {
  const heart = shownHeart();
  const kept = state.tool &&
    heart && { ...heart, ...Object.fromEntries(state.tool.replaces.map((name) => [name, null])) };
  if (state.tool) return [overlay.outlines(matrix, kept), overlay.drawing(matrix, state.tool)];
  return (
    state.contours && [
      !state.draft && overlay.segments(matrix, slice, state.hovered),
      overlay.outlines(matrix, heart),
      heart && overlay.grips(matrix, heart),
      overlay.freeRegions(matrix, slice),
      overlay.insertions(matrix, heart),
    ]
  );
}

function drawFrame() {
  const slice = current();
  if (!slice) return;
  film.show(slice, cameraOf(slice), slice.frames, (stack) => paintFrame(stack, slice, state.frame));
  const excluded = slice.excluded_frames.includes(state.frame);
  put(
    frameLabel,
    [`Frame ${state.frame}`, slice.frame_times[state.frame], excluded && "excluded"]
      .filter(Boolean)
      .join(" · "),
  );
}

function draw() {
  const slice = current();
  if (!slice) return;
  const { quantity } = state.selected;
  const address = mapAddress(slice, quantity);
  map.show(slice, cameraOf(slice), address, (stack) => paintMap(stack, quantity));
  drawFrame();
  const title = overlay.label([8, 14], address ? QUANTITIES[quantity].title : "No map", "corner");
  put(map.layer, layers(map.matrix, slice), overlay.sides(slice), title, readout);
  put(film.layer, layers(film.matrix, slice), frameLabel);
  $("#viewers").classList.toggle("drawing", Boolean(state.tool));
}

function drawControls() {
  if (!current()) return;
  const [low, high] = rangeOf(state.selected.quantity);
  const table = state.examination.colours;
  $("#range-low").value = Math.round(low);
  $("#range-high").value = Math.round(high);
  put($("#range-unit"), QUANTITIES[state.selected.quantity].unit);
  const bar = Uint8ClampedArray.from({ length: 1024 }, (_, n) =>
    n % 4 < 3 ? table[3 * (n >> 2) + (n % 4)] : 255,
  );
  $("#colour-bar canvas").getContext("2d").putImageData(new ImageData(bar, 256), 0, 0);
  $("#window-level").value = state.window.level;
  $("#window-width").value = state.window.width;
  $("#equalise").checked = state.window.equalise;
}

function setRange(low, high) {
  const wanted = high > low ? { [state.selected.quantity]: [low, high] } : {};
  update({ ranges: { ...state.ranges, ...wanted } });
}

const setWindow = (changes) => update({ window: { ...state.window, ...changes } });

export function startStage() {
  // As on a workstation, a drag with the right button changes the width across and the level down.
  attachPointer(map, (across, down) => {
    const [low, high] = rangeOf(state.selected.quantity);
    setRange(low + (high - low) * (down - across), high + (high - low) * (down + across));
  });
  attachPointer(film, (across, down) =>
    setWindow({
      level: state.window.level + down,
      width: Math.max(0.05, state.window.width + 2 * across),
    }),
  );
  map.box.addEventListener("pointermove", (event) => {
    const { unit, digits } = QUANTITIES[state.selected.quantity];
    const value = map.stack?.value(map.voxelAt(event));
    put(readout, value != null && `${figure(value, digits)} ${unit}`);
  });
  map.box.addEventListener("pointerleave", () => put(readout));
  $("#colour-bar").onchange = () =>
    setRange($("#range-low").valueAsNumber, $("#range-high").valueAsNumber);
  $("#window-level").oninput = ({ target }) => setWindow({ level: target.valueAsNumber });
  $("#window-width").oninput = ({ target }) => setWindow({ width: target.valueAsNumber });
  $("#equalise").onchange = ({ target }) => setWindow({ equalise: target.checked });
  onChange(draw, [
    "examination",
    "selected",
    "camera",
    "draft",
    "tool",
    "hovered",
    "contours",
    "ranges",
  ]);
  onChange(drawFrame, ["frame", "window"]);
  onChange(drawControls, ["examination", "selected", "ranges", "window"]);
}
