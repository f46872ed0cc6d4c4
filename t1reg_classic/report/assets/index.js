"use strict";

// Only one page of rows is ever in the document, so the cohort's size does not matter.
const PAGE = 50;
const KINDS = {
  failed: "No result",
  unmeasured: "Not measured",
  fail: "Fail",
  review: "Review",
  pass: "Pass",
  skipped: "No T1 series",
};
const OVERLAYS = {
  "segments_overlay.png": "Segments",
  "ecv_overlay.png": "ECV",
  "post_t1_overlay.png": "Aligned post-contrast T1",
};
const byId = (id) => document.getElementById(id);
const [columns, ...values] = JSON.parse(byId("rows").textContent);
const rows = values.map((cells) => {
  const row = Object.fromEntries(columns.map((name, index) => [name, cells[index]]));
  row.kinds = row.verdict ? [row.verdict] : [row.status];
  if (row.verdict && row.measuring_problem) row.kinds.unshift("unmeasured");
  row.text = cells.join(" ").toLowerCase();
  return row;
});

// The choices live in the address, so that going back from a report restores them.
const state = { kind: "", find: "", page: 0 };
Object.assign(state, Object.fromEntries(new URLSearchParams(location.hash.slice(1))));

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function card(row) {
  const link = (file, ...children) => element("a", { href: encodeURI(`./${file}`) }, ...children);
  const main = `${row.result}/${row.has_report ? "report.html" : "before_after.png"}`;
  const src = encodeURI(`./${row.result}/thumbnail.jpg`);
  const picture = row.verdict && link(main, element("img", { src, alt: row.result, loading: "lazy" }));
  const title = row.kinds.map((kind) => KINDS[kind]).join(" · ");
  const facts = [row.study, row.contrast, row.level, row.scheme, row.review !== "open" && row.review];
  const overlays = (row.overlays ?? []).map((file) => link(file, OVERLAYS[file.split("/").pop()]));
  if (row.bullseye) overlays.unshift(link(row.bullseye, "The patient's bull's-eye"));
  const unused = row.why_not && `Not in the table of patients: ${row.why_not}.`;
  const hints = [unused, row.comment, row.measuring_notes, row.notes];
  const text = element(
    "div",
    { className: "text" },
    element("strong", {}, row.verdict ? `${title}, score ${row.score}` : title),
    row.verdict ? link(main, row.result) : row.result,
    element("p", { className: "hint" }, facts.filter(Boolean).join(" · ")),
    ...[row.reason, row.refusal, row.measuring_problem].map((line) => element("p", {}, line)),
    ...hints.map((line) => element("p", { className: "hint" }, line)),
    element("p", { className: "links" }, ...overlays),
  );
  const frame = picture && element("div", { className: "picture" }, picture);
  return element("article", { className: `verdict ${row.kinds[0]}` }, frame, text);
}

function show(changes) {
  Object.assign(state, changes);
  const find = state.find.trim().toLowerCase();
  const chosen = rows.filter(
    (row) => (!state.kind || row.kinds.includes(state.kind)) && row.text.includes(find),
  );
  const lastPage = Math.max(Math.ceil(chosen.length / PAGE) - 1, 0);
  state.page = Math.min(Math.max(Math.trunc(state.page) || 0, 0), lastPage);
  const start = state.page * PAGE;
  const shown = chosen.slice(start, start + PAGE);
  byId("cases").replaceChildren(...shown.map(card));
  byId("range").textContent = shown.length
    ? `${start + 1} to ${start + shown.length} of ${chosen.length}`
    : "Nothing matches";
  byId("previous").disabled = state.page === 0;
  byId("next").disabled = state.page === lastPage;
  for (const button of byId("filters").children) button.ariaPressed = button.value === state.kind;
  if (changes) {
    history.replaceState(null, "", `#${new URLSearchParams(state)}`);
    scrollTo(0, 0);
  }
}

for (const [kind, label] of Object.entries({ "": "All", ...KINDS })) {
  const count = rows.filter((row) => !kind || row.kinds.includes(kind)).length;
  const properties = { className: kind, value: kind, onclick: () => show({ kind, page: 0 }) };
  if (count) byId("filters").append(element("button", properties, `${label} ${count}`));
}
byId("search").value = state.find;
byId("search").oninput = (event) => show({ find: event.target.value, page: 0 });
byId("previous").onclick = () => show({ page: state.page - 1 });
byId("next").onclick = () => show({ page: state.page + 1 });
show();
