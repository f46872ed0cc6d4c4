// Drawing afresh, step by step: contours freehand or by clicks, and insertion points by a click.

import { decide, setHeart } from "./actions.js";
import { evenlySpaced, through } from "./curves.js";
import { ask } from "./dialogs.js";
import { $, html, put } from "./dom.js";
import { current, onChange, shownHeart, state, update } from "./state.js";

const POINTS = 48;
const FREEHAND_KNOTS = 16; // few enough to take out the tremor of a hand
const HOW = "Drag round it, or click points and press Enter.";
const PROMPTS = {
  endocardium: ["Endocardium", HOW],
  epicardium: ["Epicardium", HOW],
  right_ventricle: ["Right ventricle", `${HOW} Delete removes it.`],
  region: ["Free region", HOW],
  rv_anterior: [
    "Anterior RV insertion",
    "Click where the right ventricle meets the anterior wall.",
  ],
  rv_inferior: [
    "Inferior RV insertion",
    "Click where the right ventricle meets the inferior wall.",
  ],
};
export const WHOLE_HEART = ["endocardium", "epicardium", "rv_anterior", "rv_inferior"];

export function draw(...steps) {
  if (steps[0] !== "region" && !shownHeart()) steps = WHOLE_HEART;
  const replaces = steps.length > 1 ? [...steps, "right_ventricle"] : steps;
  update({ tool: { steps, replaces, parts: {}, points: [], freehand: false } });
}

const atPoint = () => state.tool.steps[0].startsWith("rv_");

export function addPoint(point) {
  if (atPoint()) finishStep(point);
  else update({ tool: { ...state.tool, points: [...state.tool.points, point] } });
}

export function trace(point) {
  const { tool } = state;
  if (!tool || atPoint() || (tool.points.length && !tool.freehand)) return;
  update({ tool: { ...tool, points: [...tool.points, point], freehand: true } });
}

export function closeContour() {
  const { points, freehand, steps } = state.tool;
  if (points.length < 3)
    return update({ tool: { ...state.tool, points: freehand ? [] : points, freehand: false } });
  const knots = steps[0].endsWith("cardium") ? FREEHAND_KNOTS : POINTS;
  finishStep(evenlySpaced(through(freehand ? evenlySpaced(points, knots) : points), POINTS));
}

export async function finishStep(value) {
  const [step, ...steps] = state.tool.steps;
  const { replaces } = state.tool;
  const parts = { ...state.tool.parts, [step]: value };
  const slice = current();
  if (steps.length)
    return update({ tool: { steps, replaces, parts, points: [], freehand: false } });
  if (step !== "region") {
    update({ tool: null, contours: true });
    const kept =
      replaces.length > 1 ? { right_ventricle: [], level: slice.level ?? "mid" } : shownHeart();
    return setHeart(slice, { ...kept, ...parts });
  }
  let number = 1;
  while (slice.regions.some(({ name }) => name === `Region ${number}`)) number++;
  const name = await ask("Name the region", [], "Such as liver, or vial 3", `Region ${number}`);
  update({ tool: null, contours: true });
  if (name) decide(slice, { kind: "region", name, contour: value });
}

onChange(() => {
  const [what, how] = PROMPTS[state.tool?.steps[0]] ?? [];
  put($("#prompt"), html("b", {}, what), ` ${how} Esc cancels.`).hidden = !what;
}, ["tool"]);
