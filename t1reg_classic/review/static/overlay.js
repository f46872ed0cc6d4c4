// What is drawn over a slice: contours, insertion points, segments and free regions.

import { centre, distance, shifted, through } from "./curves.js";
import { svg } from "./dom.js";
import { SIDE, mapped } from "./viewer.js";

const CONTOURS = ["right_ventricle", "epicardium", "endocardium"];
const POINTS = { rv_anterior: "Anterior RV insertion", rv_inferior: "Inferior RV insertion" };

const polygon = (matrix, points, attributes, tag = "polygon") =>
  svg(tag, { points: points.map((point) => mapped(matrix, point)).join(" "), ...attributes });

export const label = ([x, y], text, kind) => svg("text", { x, y, class: kind }, text);

export const outlines = (matrix, heart) =>
  CONTOURS.map(
    (name) => heart?.[name]?.length > 0 && polygon(matrix, heart[name], { class: ["line", name] }),
  );

// Unseen shapes that take the pointer. Their `data-part` says what a drag moves.
export function grips(matrix, heart) {
  return [
    polygon(matrix, heart.endocardium, { class: "body", "data-part": "heart" }),
    CONTOURS.map((name) =>
      polygon(matrix, heart[name], { class: ["grip", name], "data-part": name }),
    ),
  ];
}

export function insertions(matrix, heart) {
  return Object.entries(POINTS).map(([name, title]) => {
    if (!heart?.[name]) return null;
    const at = mapped(matrix, heart[name]);
    return svg(
      "g",
      { class: ["point", name], "data-part": name },
      svg("title", {}, title),
      svg("circle", { cx: at[0], cy: at[1], r: 7 }),
      label(at, title[0]),
    );
  });
}

// Each segment's number and border, and the very pixels of those that are excluded or pointed at.
export function segments(matrix, slice, hovered) {
  const ring = slice.heart?.epicardium.map((point) => mapped(matrix, point));
  const inner = slice.heart?.endocardium.map((point) => mapped(matrix, point));
  return slice.rows.map((row) => {
    const marked = row.pixels.length > 0 && (row.excluded || row.region === hovered);
    const tint =
      marked &&
      svg("path", {
        d: row.pixels.map(([i, j]) => `M${i - 0.5} ${j - 0.5}h1v1h-1z`).join(""),
        transform: matrix.toString(),
        class: row.excluded ? "excluded" : "hovered",
      });
    if (!row.segment || !ring || !row.pixels.length) return tint;
    const middle = centre(inner);
    const angle = (point) => Math.atan2(point[1] - middle[1], point[0] - middle[0]);
    const turn = (point, from) => ((angle(point) - from + 3 * Math.PI) % (2 * Math.PI)) - Math.PI;
    const along = (points, towards, beyond = 0) => {
      const nearest = points.reduce((a, b) =>
        Math.abs(turn(a, towards)) < Math.abs(turn(b, towards)) ? a : b,
      );
      return shifted(
        middle,
        [Math.cos(towards), Math.sin(towards)],
        distance(middle, nearest) + beyond,
      );
    };
    const pixels = row.pixels.map((point) => mapped(matrix, point));
    const own = angle(centre(pixels));
    const edge = own + Math.min(...pixels.map((point) => turn(point, own)));
    return [
      tint,
      svg("path", { d: `M${along(inner, edge)}L${along(ring, edge)}`, class: "border" }),
      label(along(ring, own, 13), row.segment, ["number", row.excluded ? "struck" : row.verdict]),
    ];
  });
}

export const freeRegions = (matrix, slice) =>
  slice.regions.map(({ name, contour }) => [
    polygon(matrix, contour, { class: ["line", "region"] }),
    polygon(matrix, contour, {
      class: ["grip", "region"],
      "data-part": "region",
      "data-name": name,
    }),
    label(mapped(matrix, centre(contour)), name, "name"),
  ]);

export function drawing(matrix, { steps, parts, points, freehand }) {
  const kind = { class: ["line", steps[0]] };
  const dots = points.map((point) => mapped(matrix, point));
  return [
    outlines(matrix, parts),
    insertions(matrix, parts),
    freehand || points.length < 3
      ? polygon(matrix, points, kind, "polyline")
      : polygon(matrix, through(points), kind),
    !freehand && dots.map(([cx, cy]) => svg("circle", { cx, cy, r: 2.5, class: "dot" })),
  ];
}

export function sides(slice) {
  const [near, middle, far] = [12, SIDE / 2, SIDE - 12];
  const places = [
    [near, middle],
    [far, middle],
    [middle, near],
    [middle, far],
  ];
  return slice.view.edges.map((side, n) => label(places[n], side, "side"));
}
