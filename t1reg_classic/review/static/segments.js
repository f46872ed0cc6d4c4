// The selected slice's table: a row for each segment and region.

import { decide, toggleSegment, withdrawal } from "./actions.js";
import { $, capital, figure, html, put } from "./dom.js";
import { current, onChange, state, update } from "./state.js";

function rowOf(slice, row, key, hasEcv) {
  const region = slice.regions.find(({ name }) => name === row.region && row.free);
  const name = row.segment ? row.region.split(" ").at(-1) : row.region;
  const toggle = (event) => {
    event.preventDefault(); // the box changes with the server's answer
    toggleSegment(slice, row);
  };
  const control = row.segment
    ? html("input", {
        type: "checkbox",
        checked: !row.excluded,
        title: `Use this segment (${key})`,
        onclick: toggle,
      })
    : region &&
      html(
        "button",
        {
          class: "quiet",
          title: "Delete this region",
          onclick: () => decide(slice, withdrawal(region)),
        },
        "✕",
      );
  return html(
    "tr",
    {
      class: [row.verdict, row.excluded && "excluded", !row.segment && "whole"],
      "data-region": row.region,
      title: row.reasons.join("\n"),
      onpointerenter: () => state.hovered !== row.region && update({ hovered: row.region }),
      onpointerleave: () => update({ hovered: null }),
    },
    html("td", {}, control),
    html(
      "th",
      {},
      row.segment && html("span", { class: "dim" }, row.segment),
      region ? name : capital(name),
    ),
    html("td", { class: "t1" }, figure(row.t1_ms)),
    html(
      "td",
      { class: "dim" },
      row.t1_ms != null && row.uncertainty_ms != null && `±${figure(row.uncertainty_ms)}`,
    ),
    hasEcv && html("td", {}, figure(row.ecv_pct, 1)),
    html(
      "td",
      {},
      row.t1_ms != null && row.verdict && html("i", { class: "dot", title: capital(row.verdict) }),
    ),
  );
}

onChange(() => {
  const slice = current();
  const hasEcv = Boolean(slice?.ecv);
  const head = html(
    "tr",
    {},
    html("th", { colspan: 2 }, "Segments in use"),
    html("td", { colspan: 2, title: "The median, and half its 95% interval" }, "T1, ms"),
    hasEcv && html("td", {}, "ECV"),
    html("td"),
  );
  put(
    $("#segments"),
    slice?.rows.length > 0 && [
      html("thead", {}, head),
      html(
        "tbody",
        {},
        slice.rows.map((row, n) => rowOf(slice, row, n + 1, hasEcv)),
      ),
    ],
  );
}, ["examination", "selected"]);
