// The frames side by side in order of time, and the clock of the film.

import { toggleFrame } from "./actions.js";
import { $, html, put } from "./dom.js";
import { outlines } from "./overlay.js";
import { paintFrame } from "./stage.js";
import { current, onChange, state, update } from "./state.js";
import { framing, pool } from "./viewer.js";

const FRAME_MS = 220;
const viewerOf = pool();

export function stepFrame(by) {
  const { order } = current();
  update({ frame: order.at((order.indexOf(state.frame) + by) % order.length) });
}

function draw() {
  const slice = current();
  if (!slice) return;
  const viewers = slice.order.map(viewerOf);
  const cells = slice.order.map((frame, n) => {
    const excluded = slice.excluded_frames.includes(frame);
    const suspect = !excluded && slice.suspect_frames.includes(frame);
    const toggle = {
      class: "toggle",
      title: `${excluded ? "Include" : "Exclude"} frame ${frame}`,
      onclick: () => toggleFrame(slice, frame),
    };
    return html(
      "div",
      { class: ["frame", excluded && "excluded", suspect && "suspect"], "data-frame": frame },
      html(
        "button",
        {
          class: "picture",
          title: suspect && "This frame is suspect",
          onclick: () => update({ frame, playing: false }),
        },
        viewers[n].box,
      ),
      slice.t1 && html("button", toggle, excluded ? "↺" : "✕"),
      html("span", {}, html("b", {}, frame), slice.frame_times[frame]),
    );
  });
  put($("#strip"), cells);
  slice.order.forEach((frame, n) => {
    viewers[n].show(slice, framing(slice, 1.4), slice.frames, (stack) =>
      paintFrame(stack, slice, frame),
    );
    put(
      viewers[n].layer,
      state.contours &&
        outlines(viewers[n].matrix, slice.heart && { ...slice.heart, right_ventricle: [] }),
    );
  });
  markCurrent();
}

function markCurrent() {
  for (const cell of $("#strip").children)
    cell.ariaCurrent = String(Number(cell.dataset.frame) === state.frame);
}

onChange(draw, ["examination", "selected", "window", "contours"]);
onChange(markCurrent, ["frame"]);

// The film holds still while a contour is being moved or drawn, and passes over excluded frames.
setInterval(() => {
  if (
    !state.playing ||
    state.screen !== "examination" ||
    !current() ||
    state.tool ||
    state.draft ||
    document.hidden
  )
    return;
  const { order, excluded_frames: excluded } = current();
  const at = order.indexOf(state.frame) + 1;
  update({ frame: [...order.slice(at), ...order].find((frame) => !excluded.includes(frame)) });
}, FRAME_MS);
