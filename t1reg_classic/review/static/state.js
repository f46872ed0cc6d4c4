// What the page shows. Each part draws itself from here after every change.

export const QUANTITIES = {
  native: { title: "Native T1", unit: "ms", digits: 0, column: "native_t1" },
  post: { title: "Post-contrast T1", unit: "ms", digits: 0, column: "post_t1" },
  ecv: { title: "ECV", unit: "%", digits: 1, column: "ecv" },
};

export const state = {
  screen: "queue",
  leaving: false, // while true, no command applies, since it could land on the next examination
  reader: "",
  examination: null,
  selected: null, // { id, quantity }
  seen: new Set(), // the ids of the examination's slices that have been selected
  camera: null, // set once the reader zooms or pans
  draft: null, // a heart that is being moved, or is on its way to the server
  tool: null, // what is being drawn
  hovered: null, // a region's name
  frame: 0,
  playing: !matchMedia("(prefers-reduced-motion: reduce)").matches,
  contours: true,
  window: { level: 0.5, width: 1, equalise: false },
  ranges: {}, // by quantity, where the reader has set one
};

const listeners = [];

// With `keys`, the listener is called only when one of them changes.
export function onChange(listener, keys) {
  listeners.push({ listener, keys });
}

export function update(changes) {
  Object.assign(state, changes);
  if (state.screen !== "examination") return;
  for (const { listener, keys } of listeners) {
    if (!keys || keys.some((key) => key in changes)) listener();
  }
}

export const sliceById = (id) => state.examination?.slices.find((slice) => slice.id === id);

export const current = () => sliceById(state.selected?.id);

// A repeat that is not used needs no verdict.
export const isPending = (slice) =>
  slice.state === "stale" || (slice.state === "open" && slice.due);

const urgency = (slice) => (slice.state === "stale" ? -1 : slice.score);

export const worstOf = (slices) => slices.toSorted((a, b) => urgency(a) - urgency(b))[0];

export const shownHeart = () => state.draft ?? current()?.heart;

export function select(id, quantity = sliceById(id).contrast) {
  const slice = sliceById(id);
  state.seen.add(id);
  const fresh = { camera: null, draft: null, frame: slice.suspect_frames[0] ?? slice.order.at(-1) };
  update({
    selected: { id, quantity },
    tool: null,
    hovered: null,
    ...(id !== state.selected?.id && fresh),
  });
}
