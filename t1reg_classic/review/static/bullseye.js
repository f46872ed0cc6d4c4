// The examination's 16 segments, as patients.csv has them.

import { $, figure, html, put, svg } from "./dom.js";
import { label } from "./overlay.js";
import { QUANTITIES, current, onChange, select, state, update } from "./state.js";

// Each ring's level, first segment, number of segments, and inner and outer radius.
const RINGS = [
  ["basal", 1, 6, 72, 100],
  ["mid", 7, 6, 44, 72],
  ["apical", 13, 4, 13, 44],
];
const SIDES = { Anterior: 0, Septal: 90, Inferior: 180, Lateral: 270 };
const SPREAD = 0.2; // the colours span the global value, plus and minus this share of it

// Angles run anticlockwise from the top, as the segments' numbers do.
const at = (radius, degrees) => [
  -radius * Math.sin((degrees * Math.PI) / 180),
  -radius * Math.cos((degrees * Math.PI) / 180),
];

export const patientValue = (quantity, part) =>
  state.examination.patient[
    `${QUANTITIES[quantity].column}_${part}_${quantity === "ecv" ? "pct" : "ms"}`
  ];

function colour(value, quantity) {
  const share = 0.5 + (value / (patientValue(quantity, "global") ?? value) - 1) / (2 * SPREAD);
  const index = 3 * Math.max(0, Math.min(255, Math.round(255 * share)));
  return state.examination.colours.slice(index, index + 3);
}

function sector([level, first, count, inner, outer], n, quantity) {
  const segment = first + n;
  const [from, middle, to] = [-0.5, 0, 0.5].map((side) => ((n + side) * 360) / count);
  const value = patientValue(quantity, String(segment).padStart(2, "0"));
  const owners = state.examination.slices.filter(
    (slice) =>
      slice.level === level && slice.contrast === (quantity === "post" ? "post" : "native"),
  );
  const slice =
    owners.find((own) => own === current()) ?? owners.find((own) => !own.why_not) ?? owners[0];
  const row = slice?.rows.find((own) => own.segment === segment);
  const verdict = quantity === "ecv" ? row?.ecv_verdict : row?.verdict;
  const leftOut = verdict === "fail" ? row[quantity === "ecv" ? "ecv_pct" : "t1_ms"] : null;
  const rgb = value != null && colour(value, quantity);
  const dark = rgb && 0.3 * rgb[0] + 0.6 * rgb[1] + 0.1 * rgb[2] > 150;
  const [x, y] = at((inner + outer) / 2, middle);
  return svg(
    "g",
    {
      class: [slice && slice === current() && row?.region === state.hovered && "hovered"],
      "data-segment": segment,
      onclick: () => {
        if (!slice) return;
        select(slice.id, quantity === "ecv" && slice.ecv ? quantity : undefined);
        update({ hovered: row?.region });
      },
    },
    svg("title", {}, [`${segment} ${row?.region ?? ""}`, ...(row?.reasons ?? [])].join("\n")),
    svg("path", {
      d: `M${at(outer, from)}A${outer} ${outer} 0 0 0 ${at(outer, to)}L${at(inner, to)}A${inner} ${inner} 0 0 1 ${at(inner, from)}z`,
      fill: rgb ? `rgb(${rgb})` : "#262a33",
    }),
    label(
      [x, y],
      row?.excluded ? "✕" : figure(value ?? leftOut, QUANTITIES[quantity].digits),
      rgb ? dark && "dark" : "unused",
    ),
    (value ?? leftOut) != null &&
      verdict &&
      verdict !== "pass" &&
      svg("circle", { cx: x, cy: y + 8.5, r: 2.6, class: verdict }),
  );
}

onChange(() => {
  const quantity = state.selected?.quantity ?? "native";
  put(
    $("#bullseye-title"),
    `${QUANTITIES[quantity].title}, ${QUANTITIES[quantity].unit}`,
    html(
      "small",
      { title: "The colours span this much around the global value" },
      `scale ±${100 * SPREAD}%`,
    ),
  );
  $("#bullseye").parentElement.hidden = !state.examination.slices.some((slice) => slice.level);
  put(
    $("#bullseye"),
    RINGS.map((ring) => Array.from({ length: ring[2] }, (_, n) => sector(ring, n, quantity))),
    Object.entries(SIDES).map(([side, degrees]) => {
      const text = label([0, degrees === 180 ? 107 : -107], side, "side");
      text.setAttribute("transform", `rotate(${degrees === 180 ? 0 : -degrees})`);
      return text;
    }),
  );
}, ["examination", "selected", "hovered"]);
