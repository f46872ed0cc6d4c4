// The reader's decisions. Each goes to the server, whose answer is the examination measured again.

import { examinationPath, inTurn, isLastInTurn, json } from "./api.js";
import { ask, toast } from "./dialogs.js";
import { receive } from "./navigation.js";
import { current, isPending, sliceById, state, update } from "./state.js";

export const LEVELS = ["basal", "mid", "apical"];
const REASONS = {
  slice: [
    "Residual motion",
    "Through-plane motion",
    "Mistriggering",
    "Image artefact",
    "Slice misplaced",
    "Too noisy",
  ],
  segment: ["Image artefact", "Partial volume", "Residual motion", "Outflow tract", "Focal lesion"],
  frame: ["Through-plane motion", "Mistriggering", "Residual motion", "Image artefact"],
};

const why = (title, unit) => ask(title, REASONS[unit], "Or type another reason");

// `body` is called when its turn comes, so that it sees what earlier keys did. Resolves to the
// server's answer, or to undefined after a refusal.
function send(action, body) {
  const { key } = state.examination;
  return inTurn(async () => {
    const path = examinationPath(key);
    let answer;
    try {
      answer = await json(`${path}/${action}`, { reader: state.reader, ...body() });
    } catch (error) {
      update({ draft: null });
      await json(path).then(receive, () => {});
      throw error;
    }
    if (isLastInTurn() && !document.querySelector(".viewer:active")) state.draft = null;
    await receive(answer);
    return answer;
  });
}

// `choose` gives pairs of a slice and a decision on it.
export function decideAll(choose) {
  return send("decisions", () => ({
    seen: state.examination.seen,
    decisions: choose().map(([slice, decision]) => ({
      result: slice.result,
      map: slice.map,
      decision: { slice_index: slice.index, ...decision },
    })),
  }));
}

// `decision` may be a function of the slice as it is by then.
export const decide = ({ id }, decision) =>
  decideAll(() => [
    [sliceById(id), typeof decision === "function" ? decision(sliceById(id)) : decision],
  ]);

export const withdrawal = (decision) => ({ kind: "withdraw", decision });

export function setHeart(slice, heart) {
  update({ draft: heart });
  return decide(slice, { kind: "contours", heart });
}

export const acceptRest = () =>
  decideAll(() =>
    state.examination.slices.filter(isPending).map((slice) => [slice, { kind: "accept" }]),
  );

export async function reject(slice) {
  const reason = await why("Why reject this slice?", "slice");
  if (reason) decide(slice, { kind: "reject", reason });
}

export async function toggleSegment(slice, { segment, region, excluded }) {
  if (excluded) return decide(slice, withdrawal(excluded));
  const reason = await why(`Why exclude segment ${segment}, ${region}?`, "segment");
  if (reason) decide(slice, { kind: "exclude segment", segment, reason });
}

export async function toggleFrame(slice, frame) {
  if (slice.fixed_frames.includes(frame))
    return toast("This frame was left out when the result was made.");
  const decision = { kind: "exclude frame", frame };
  update({ playing: false, frame });
  if (slice.excluded_frames.includes(frame)) return decide(slice, withdrawal(decision));
  const reason = await why(`Why exclude frame ${frame}?`, "frame");
  if (reason) decide(slice, { ...decision, reason });
}

const after = (list, item) => list[(list.indexOf(item) + 1) % list.length];

export const nextLevel = () =>
  decide(current(), ({ level }) => ({ kind: "level", level: after(LEVELS, level) }));

export const nextPartner = () =>
  decide(current(), ({ candidates, partner }) => ({
    kind: "pair",
    post: after([...candidates, null], sliceById(partner)?.result ?? null),
  }));

export async function undo() {
  const answer = await send("undo", () => ({}));
  if (answer)
    toast(
      answer.undone.length
        ? `Undone: ${[...new Set(answer.undone)].join("; ")}`
        : "Nothing to undo here.",
    );
}
