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
  worstOf(
    state.examination.slices.filter(
      (slice) =>
        isPending(slice) &&
        !state.seen.has(slice.id) &&
        (slice.verdict !== "pass" || slice.state === "stale"),
    ),
  );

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
  actions.setHeart(current(), {
    ...heart,
    rv_anterior: heart.rv_inferior,
    rv_inferior: heart.rv_anterior,
  });
}

function toggleSegment(key) {
  const row = current().rows[key - 1];
  if (row?.segment) actions.toggleSegment(current(), row);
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

// By heading in the help. Of those that share a key, the first that applies is run.
export const COMMANDS = {
  Decide: {
    closeContour: { keys: ["Enter"], when: () => state.tool && onSlice(), run: closeContour },
    clearRight: {
      keys: ["Delete", "Backspace"],
      when: () => state.tool?.steps[0] === "right_ventricle" && onSlice(),
      run: () => finishStep([]),
    },
    cancel: {
      keys: ["Escape"],
      when: () => state.tool && onSlice(),
      run: () => update({ tool: null }),
    },
    finish: {
      keys: ["Enter"],
      button: finishing,
      when: inExamination,
      run: finish,
      help: "Accept, and go to the next doubtful slice; after the last, accept the rest and open the next case",
    },
    accept: {
      keys: ["a"],
      button: "Accept",
      when: onSlice,
      run: accept,
      help: "Accept this slice",
    },
    reject: {
      keys: ["r"],
      button: "Reject",
      when: onSlice,
      run: () => actions.reject(current()),
      help: "Reject this slice, with a reason",
    },
    segment: {
      keys: [..."123456"],
      when: onSlice,
      run: toggleSegment,
      help: "Exclude or include a segment, by its row",
    },
    excludeFrame: {
      keys: ["x"],
      button: frameAction,
      when: onMap,
      run: excludeFrame,
      help: "Exclude or include the frame shown",
    },
    level: {
      keys: ["l"],
      when: () => onSlice() && current().level,
      run: actions.nextLevel,
      help: "Change the level",
    },
    pair: {
      keys: ["p"],
      when: () => onSlice() && current().candidates.length,
      run: actions.nextPartner,
      help: "Change the post-contrast partner",
    },
    comment: { keys: ["c"], when: onSlice, run: () => $("#comment").focus(), help: "Comment" },
    undo: {
      keys: ["u", "Ctrl+z"],
      button: "Undo",
      when: onSlice,
      run: actions.undo,
      help: "Undo your last step in this examination",
    },
  },
  Contours: {
    drawEndo: {
      keys: ["i"],
      button: "Endo",
      when: onSlice,
      run: () => draw("endocardium"),
      help: "Draw the inner contour afresh",
    },
    drawEpi: {
      keys: ["o"],
      button: "Epi",
      when: onSlice,
      run: () => draw("epicardium"),
      help: "Draw the outer contour afresh",
    },
    drawRight: {
      keys: ["v"],
      button: "RV",
      when: onHeart,
      run: () => draw("right_ventricle"),
      help: "Draw the right ventricle afresh",
    },
    drawAll: {
      keys: ["d"],
      button: "All",
      when: onSlice,
      run: () => draw(...WHOLE_HEART),
      help: "Draw both contours and both insertion points",
    },
    drawRegion: {
      keys: ["f"],
      button: "Region",
      when: onMap,
      run: () => draw("region"),
      help: "Draw a free region, for its T1",
    },
    swap: {
      keys: ["s"],
      button: "Swap A/I",
      when: onHeart,
      run: swap,
      help: "Swap the insertion points",
    },
    nudge: {
      keys: arrows.map((key) => `Shift+${key}`),
      when: onHeart,
      run: nudge,
      help: "Move the contours by half a pixel",
    },
    remove: {
      keys: ["Delete", "Backspace"],
      button: "No heart",
      when: onHeart,
      run: () => actions.setHeart(current(), null),
      help: "Remove the contours",
    },
  },
  Look: {
    move: {
      keys: arrows,
      when: onSlice,
      run: (key) => moveSelection(ARROWS[key][1], ARROWS[key][0]),
      help: "Another level or map",
    },
    next: { keys: ["j"], button: "›", when: inExamination, run: () => step(1), help: "Next case" },
    previous: {
      keys: ["k"],
      button: "‹",
      when: inExamination,
      run: () => step(-1),
      help: "Previous case",
    },
    queue: {
      keys: ["q"],
      button: "‹ Queue",
      when: inExamination,
      run: () => go(),
      help: "The queue",
    },
    start: {
      keys: ["Enter"],
      button: "Start with the worst",
      when: inQueue,
      run: () => visiting.length && go(visiting[0]),
    },
    search: { keys: ["/"], when: inQueue, run: () => $("#search").focus() },
    play: {
      keys: [" "],
      button: () => (state.playing ? "Pause" : "Play"),
      when: onSlice,
      run: () => update({ playing: !state.playing }),
      help: "Play or pause the film",
    },
    frame: { keys: [",", "."], when: onSlice, run: pausedStep, help: "Previous or next frame" },
    hide: {
      keys: ["h"],
      when: onSlice,
      run: () => update({ contours: !state.contours }),
      help: "Hide or show the contours",
    },
    zoom: {
      keys: ["z"],
      when: onSlice,
      run: () => update({ camera: state.camera ? null : wholeImage(current()) }),
      help: "The heart, or the whole image",
    },
    equalise: {
      keys: ["e"],
      when: onSlice,
      run: () => $("#equalise").click(),
      help: "One window for all frames, or one for each",
    },
    reset: {
      keys: ["w"],
      when: onSlice,
      run: () => update({ ranges: {}, window: { ...state.window, level: 0.5, width: 1 } }),
      help: "Reset the window and the colour range",
    },
    help: {
      keys: ["?"],
      button: "Keys",
      when: () => true,
      run: () => $("#help").showModal(),
      help: "This list",
    },
  },
};
