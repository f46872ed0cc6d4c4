// Moving between the queue, the examinations and their slices. The address follows, for Back.

import { examinationPath, inTurn, json } from "./api.js";
import { toast } from "./dialogs.js";
import { $ } from "./dom.js";
import { withStack } from "./images.js";
import { loadQueue, showQueue, visiting } from "./queue.js";
import { current, isPending, select, sliceById, state, update, worstOf } from "./state.js";

const keyInAddress = () => decodeURIComponent(location.hash.slice(1));

function showScreen(screen) {
  state.screen = screen;
  for (const name of ["queue", "examination"]) $(`#${name}`).hidden = name !== screen;
}

// The maps are fetched first, so that pictures and numbers change together.
const mapsOf = (examination) =>
  Promise.all(
    examination.slices.flatMap((slice) =>
      [slice.t1, slice.ecv]
        .filter(Boolean)
        .map((address) => withStack(address, slice.shape, () => {})),
    ),
  );

export async function receive(examination) {
  await mapsOf(examination);
  if (examination.key !== state.examination?.key) return;
  state.examination = examination;
  const slice = current();
  const quantity = state.selected?.quantity === "ecv" && slice?.ecv ? "ecv" : slice?.contrast;
  update({ examination, selected: slice && { id: slice.id, quantity } });
}

async function open(key) {
  const examination = await json(examinationPath(key));
  await mapsOf(examination);
  showScreen("examination");
  Object.assign(state, { examination, selected: null, tool: null, seen: new Set() });
  const worst = worstOf(examination.slices.filter(isPending)) ?? worstOf(examination.slices);
  if (worst) select(worst.id);
  update({ examination });
  const next = visiting[visiting.indexOf(key) + 1];
  if (next) json(examinationPath(next)).catch(() => {}); // so that the server has it ready
}

export function follow() {
  const key = keyInAddress();
  state.leaving = true;
  return inTurn(async () => {
    if (!key || !visiting.length) await loadQueue();
    try {
      if (key) return await open(key);
    } catch (error) {
      toast(error.message, "fail");
      history.replaceState(null, "", "#");
    }
    showScreen("queue");
    showQueue();
  }).then(() => (state.leaving = false));
}

export function go(key = "") {
  history.pushState(null, "", `#${encodeURIComponent(key)}`);
  return follow();
}

export function step(by) {
  const key = visiting[visiting.indexOf(keyInAddress()) + by];
  if (!key) toast(by > 0 ? "That was the last of this list." : "That was the first of this list.");
  return go(key);
}

// Another window or a batch may have changed the examination while this one was hidden.
export function refresh() {
  if (state.screen === "queue") return follow();
  return inTurn(async () => receive(await json(examinationPath(state.examination.key))));
}

// The overview's rows, each with the ids of its tiles by quantity. A post-contrast slice sits beside
// its partner or, if it has none, beside the first native slice of its level that has none either.
export function grid() {
  const { slices } = state.examination;
  const rows = [];
  for (const slice of slices.filter(({ contrast }) => contrast === "native")) {
    const isShown = rows.some(({ tiles }) => tiles.post === slice.partner);
    rows.push({
      slice,
      tiles: { native: slice.id, post: !isShown && slice.partner, ecv: slice.ecv && slice.id },
    });
  }
  for (const slice of slices.filter(
    ({ id, contrast }) => contrast === "post" && !rows.some(({ tiles }) => tiles.post === id),
  )) {
    const row = rows.find(
      (own) => own.slice.level && own.slice.level === slice.level && !own.tiles.post,
    );
    if (row) row.tiles.post = slice.id;
    else rows.push({ slice, tiles: { post: slice.id } });
  }
  rows.sort((a, b) => slices.indexOf(a.slice) - slices.indexOf(b.slice));
  const columns = ["native", "post", "ecv"].filter((quantity) =>
    rows.some(({ tiles }) => tiles[quantity]),
  );
  return { rows, columns };
}

export function moveSelection(down, across) {
  const { rows, columns } = grid();
  const { id, quantity } = state.selected;
  const at = rows.findIndex(({ tiles }) => tiles[quantity] === id);
  const { tiles } = rows[at + down] ?? rows[at];
  const own = columns.filter((name) => tiles[name]);
  const column = own[Math.max(own.indexOf(quantity), 0) + across] ?? quantity;
  select(tiles[column], column);
}

export function selectNextOpen() {
  const ids = grid().rows.flatMap(({ tiles }) => [tiles.native, tiles.post].filter(Boolean));
  const at = ids.indexOf(state.selected.id);
  const next = [...ids.slice(at + 1), ...ids.slice(0, at)].find((id) => isPending(sliceById(id)));
  if (next) select(next);
}
