// Every slice of the examination at a glance: a row for each level, and a column for each map.

import { $, capital, figure, html, put } from "./dom.js";
import { grid } from "./navigation.js";
import { outlines } from "./overlay.js";
import { mapAddress, paintFrame, paintMap } from "./stage.js";
import { QUANTITIES, onChange, select, sliceById, state } from "./state.js";
import { framing, pool } from "./viewer.js";

const HEADINGS = { native: "Native", post: "Post-contrast", ecv: "ECV" };
const MARKS = { accepted: "✓", rejected: "✕", stale: "!" };
const viewerOf = pool();

function tile(id, row, quantity, paintings) {
  if (!id) return html("div", { class: "gap" });
  const slice = sliceById(id);
  const viewer = viewerOf(`${row} ${quantity}`);
  const wall = slice.rows.find((row) => row.region === "wall");
  const value = quantity === "ecv" ? wall?.ecv_pct : wall?.t1_ms;
  const address = mapAddress(slice, quantity);
  paintings.push(() => {
    const paint = (stack) =>
      address ? paintMap(stack, quantity) : paintFrame(stack, slice, slice.order.at(-1));
    viewer.show(slice, framing(slice, 1.55), address ?? slice.frames, paint);
    put(viewer.layer, state.contours && outlines(viewer.matrix, slice.heart));
  });
  const chosen = state.selected?.id === id && state.selected.quantity === quantity;
  const verdict = quantity === "ecv" ? (wall?.ecv_verdict ?? slice.verdict) : slice.verdict;
  const { unit, digits } = QUANTITIES[quantity];
  return html(
    "button",
    {
      class: ["tile", verdict, slice.state],
      "aria-current": String(chosen),
      "data-slice": id,
      "data-quantity": quantity,
      onclick: () => select(id, quantity),
    },
    viewer.box,
    quantity !== "ecv" &&
      MARKS[slice.state] &&
      html("span", { class: "mark", title: capital(slice.state) }, MARKS[slice.state]),
    html(
      "span",
      { class: "value" },
      html("i", { class: "dot" }),
      value == null
        ? capital(slice.state === "rejected" ? "rejected" : "")
        : `${figure(value, digits)} ${unit}`,
    ),
  );
}

function draw() {
  const { rows, columns } = grid();
  const paintings = [];
  const box = $("#overview");
  $("#examination").dataset.columns = columns.length;
  put(
    box,
    columns.map((quantity) => html("h3", {}, HEADINGS[quantity])),
    rows.map(({ slice, tiles }, row) => [
      html(
        "h4",
        {},
        slice.level ? capital(slice.level) : slice.t1 ? "No heart" : "No map",
        slice.why_not && html("small", { title: slice.why_not }, "not used"),
      ),
      columns.map((quantity) => tile(tiles[quantity], row, quantity, paintings)),
    ]),
  );
  paintings.forEach((paint) => paint()); // once they have their sizes
  box.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
}

onChange(draw, ["examination", "selected", "ranges", "contours"]);
