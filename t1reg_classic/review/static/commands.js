// Every command, with its key. The buttons, the keyboard and the help all come from this table.

import * as actions from "./actions.js";
import { movedHeart } from "./curves.js";
import { toast } from "./dialogs.js";
import { $ } from "./dom.js";
import { WHOLE_HEART, closeContour, draw, finishStep } from "./drawing.js";
import { go, moveSelection, selectNextOpen, step } from "./navigation.js";
import { visiting } from "./queue.js";
import { current, isPending, select, shownHeart, state, update, worstOf } from "./state.js";
import { stepFrame } from "./strip.js";
import { wholeImage } from "./viewer.js";

const ARROWS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };
const inQueue = () => state.screen === "queue";
const inExamination = () => !inQueue();
const onSlice = () => inExamination() && current();
const onHeart = () => onSlice() && !state.tool && shownHeart();
const onMap = () => onSlice() && current().t1;

// A doubtful slice is never accepted from its small tile alone.
const unseenDoubt = () =>
  worstOf(state.examination.slices.filter((slice) =>
    isPending(slice) && !state.seen.has(slice.id) && (slice.verdict !== "pass" || slice.state === "stale")));

async function finish() {
  const next = unseenDoubt();
  if (next && isPending(current())) actions.decide(current(), { kind: "accept" });
  if (next) return select(next.id);
  state.leaving = true;
  if (await actions.acceptRest()) step(1);
  else state.leaving = false;
}

function finishing() {
  if (inQueue()) return "";
  if (unseenDoubt()) return isPending(current()) ? "Accept, next slice" : "Next slice";
  return state.examination.slices.some(isPending) ? "Accept rest, next case" : "Next case";
}

function accept() {
  actions.decide(current(), { kind: "accept" });
  selectNextOpen();
}

function nudge(key) {
  const { axes, steps } = current().view;
  const by = [0, 0];
  axes.forEach((axis, n) => (by[axis] = 0.5 * steps[n] * ARROWS[key.replace("Shift+", "")][n]));
  actions.setHeart(current(), movedHeart(shownHeart(), by));
}

function swap() {
  const heart = shownHeart();
  actions.setHeart(current(), { ...heart, rv_anterior: heart.rv_inferior, rv_inferior: heart.rv_anterior });
}

function toggleSegment(key) {
  const segment = current().rows[key - 1]?.segment;
  if (segment) actions.toggleSegment(current(), segment);
}

function pausedStep(key) {
  update({ playing: false });
  stepFrame(key === "," ? -1 : 1);
}

// A running film would leave it to chance which frame goes, so the first press only stops it.
function excludeFrame() {
  if (!state.playing) return actions.toggleFrame(current(), state.frame);
  update({ playing: false, frame: current().suspect_frames[0] ?? state.frame });
  toast(`Stopped at frame ${state.frame}. Press X again to exclude it, or step with , and .`);
}

const frameAction = () =>
  `${!state.playing && current()?.excluded_frames.includes(state.frame) ? "Include" : "Exclude"} frame`;
const arrows = Object.keys(ARROWS);

// By heading in the help: name: [keys, the button's text, when it applies, what it does, help].
export const COMMANDS = {
  Decide: {
    closeContour: [["Enter"], "", () => state.tool && onSlice(), closeContour],
    clearRight: [["Delete", "Backspace"], "", () => state.tool?.steps[0] === "right_ventricle" && onSlice(), () => finishStep([])],
    cancel: [["Escape"], "", () => state.tool && onSlice(), () => update({ tool: null })],
    finish: [["Enter"], finishing, inExamination, finish, "Accept, and go to the next doubtful slice; after the last, accept the rest and open the next case"],
    accept: [["a"], "Accept", onSlice, accept, "Accept this slice"],
    reject: [["r"], "Reject", onSlice, () => actions.reject(current()), "Reject this slice, with a reason"],
    segment: [[..."123456"], "", onSlice, toggleSegment, "Exclude or include a segment, by its row"],
    excludeFrame: [["x"], frameAction, onMap, excludeFrame, "Exclude or include the frame shown"],
    level: [["l"], "", () => onSlice() && current().level, actions.nextLevel, "Change the level"],
    pair: [["p"], "", () => onSlice() && current().candidates.length, actions.nextPartner, "Change the post-contrast partner"],
    comment: [["c"], "", onSlice, () => $("#comment").focus(), "Comment"],
    undo: [["u", "Ctrl+z"], "Undo", onSlice, actions.undo, "Undo your last step in this examination"],
  },
  Contours: {
    drawEndo: [["i"], "Endo", onSlice, () => draw("endocardium"), "Draw the inner contour afresh"],
    drawEpi: [["o"], "Epi", onSlice, () => draw("epicardium"), "Draw the outer contour afresh"],
    drawRight: [["v"], "RV", onHeart, () => draw("right_ventricle"), "Draw the right ventricle afresh"],
    drawAll: [["d"], "All", onSlice, () => draw(...WHOLE_HEART), "Draw both contours and both insertion points"],
    drawRegion: [["f"], "Region", onMap, () => draw("region"), "Draw a free region, for its T1"],
    swap: [["s"], "Swap A/I", onHeart, swap, "Swap the insertion points"],
    nudge: [arrows.map((key) => `Shift+${key}`), "", onHeart, nudge, "Move the contours by half a pixel"],
    remove: [["Delete", "Backspace"], "No heart", onHeart, () => actions.setHeart(current(), null), "Remove the contours"],
  },
  Look: {
    move: [arrows, "", onSlice, (key) => moveSelection(ARROWS[key][1], ARROWS[key][0]), "Another level or map"],
    next: [["j"], "›", inExamination, () => step(1), "Next case"],
    previous: [["k"], "‹", inExamination, () => step(-1), "Previous case"],
    queue: [["q"], "‹ Queue", inExamination, () => go(), "The queue"],
    start: [["Enter"], "Start with the worst", inQueue, () => visiting.length && go(visiting[0])],
    search: [["/"], "", inQueue, () => $("#search").focus()],
    play: [[" "], () => (state.playing ? "Pause" : "Play"), onSlice, () => update({ playing: !state.playing }), "Play or pause the film"],
    frame: [[",", "."], "", onSlice, pausedStep, "Previous or next frame"],
    hide: [["h"], "", onSlice, () => update({ contours: !state.contours }), "Hide or show the contours"],
    zoom: [["z"], "", onSlice, () => update({ camera: state.camera ? null : wholeImage(current()) }), "The heart, or the whole image"],
    equalise: [["e"], "", onSlice, () => $("#equalise").click(), "One window for all frames, or one for each"],
    reset: [["w"], "", onSlice, () => update({ ranges: {}, window: { ...state.window, level: 0.5, width: 1 } }), "Reset the window and the colour range"],
    help: [["?"], "Keys", () => true, () => $("#help").showModal(), "This list"],
  },
};
