// The queue: examinations, worst first, with filters and progress.

import { json } from "./api.js";
import { $, html, put, verdictBadge } from "./dom.js";
import { go } from "./navigation.js";
import { state } from "./state.js";

const PAGE = 60; // rows are built as they scroll into view
const STATES = {
  "To review": (row) => ["open", "stale"].includes(row.state),
  "Map changed": (row) => row.state === "stale",
  Reviewed: (row) => row.state === "done",
  "With rejections": (row) => row.rejected > 0,
  Failed: (row) => row.failed > 0,
  All: () => true,
};
const VERDICTS = {
  "Any verdict": () => true,
  Fail: (row) => row.verdict === "fail",
  Doubtful: (row) => row.verdict === "review",
  Pass: (row) => row.verdict === "pass",
};
const filter = { state: "To review", verdict: "Any verdict" };
let all = [];
let listed = [];

// The keys of the examinations that Next and Previous go through. It stays as it is until the
// queue is shown again, so that finishing one does not shift the others.
export let visiting = [];

export async function loadQueue() {
  const queue = await json("api/queue");
  all = queue.examinations;
  state.reader ||= queue.reader;
  $("#reader").value = state.reader;
  put($("#cohort"), queue.name);
  visiting = all
    .filter(matches(STATES[filter.state], VERDICTS[filter.verdict]))
    .map((row) => row.key);
}

function matches(...tests) {
  const words = $("#search").value.toLowerCase().trim();
  const named = (row) =>
    [row.study, row.folder, row.reason].join("\n").toLowerCase().includes(words);
  return (row) => tests.every((test) => test(row)) && (!words || named(row));
}

function choices(name, tests, other) {
  return Object.entries(tests).map(([title, test]) => {
    const count = all.filter(matches(test, other)).length;
    const onclick = () => {
      filter[name] = title;
      showQueue();
    };
    const rare =
      ["Map changed", "With rejections", "Failed"].includes(title) && title !== filter[name];
    return (
      (count > 0 || !rare) &&
      html(
        "button",
        { "aria-pressed": String(filter[name] === title), onclick },
        title,
        html("small", {}, count.toLocaleString()),
      )
    );
  });
}

function progressOf(row) {
  if (row.state === "stale") return html("span", { class: ["badge", "review"] }, "Map changed");
  if (row.state === "none") return html("span", { class: "dim" }, "Nothing to review");
  const done = row.state === "done";
  return [
    html(
      "span",
      { class: done ? "done" : "dim" },
      done ? "✓ Reviewed" : `${row.judged} of ${row.slices} slice${row.slices === 1 ? "" : "s"}`,
    ),
    row.rejected > 0 && html("small", {}, `${row.rejected} rejected`),
  ];
}

function rowOf(row) {
  const picture =
    row.picture &&
    html("img", {
      src: `api/thumbnails/${encodeURIComponent(row.picture)}`,
      loading: "lazy",
      alt: "",
    });
  return html(
    "tr",
    { onclick: () => go(row.key) },
    html("td", {}, picture),
    html(
      "td",
      {},
      html(
        "a",
        { href: `#${encodeURIComponent(row.key)}`, onclick: (event) => event.preventDefault() },
        row.study,
      ),
      html("small", {}, row.folder),
    ),
    html(
      "td",
      {},
      verdictBadge(row.verdict),
      row.score != null && html("small", {}, `Score ${Math.round(row.score)}`),
    ),
    html(
      "td",
      {},
      html("p", {}, row.failed > 0 && html("b", {}, `${row.failed} series failed. `), row.reason),
    ),
    html("td", {}, progressOf(row)),
  );
}

function showMore() {
  const body = $("#queue-rows");
  body.append(...listed.slice(body.children.length, body.children.length + PAGE).map(rowOf));
}

export function showQueue() {
  const [byState, byVerdict] = [STATES[filter.state], VERDICTS[filter.verdict]];
  listed = all.filter(matches(byState, byVerdict));
  visiting = listed.map((row) => row.key);
  put($("#state-filter"), choices("state", STATES, byVerdict));
  put($("#verdict-filter"), choices("verdict", VERDICTS, byState));
  const [done, left] = [STATES.Reviewed, STATES["To review"]].map(
    (test) => all.filter(test).length,
  );
  Object.assign($("#progress progress"), { max: done + left || 1, value: done });
  put(
    $("#progress-text"),
    `${done.toLocaleString()} of ${(done + left).toLocaleString()} examinations reviewed`,
  );
  put(
    $("#queue-end"),
    !listed.length &&
      (left
        ? "No examination matches."
        : "All reviewed. The results are in patients.csv, and what was left out is in exclusions.csv."),
  );
  $("[data-command=start]").disabled = !listed.length;
  put($("#queue-rows"));
  showMore();
}

export function startQueue() {
  $("#search").oninput = showQueue;
  $("#reader").oninput = ({ target }) => (state.reader = sessionStorage.reader = target.value);
  state.reader = sessionStorage.reader ?? "";
  const more = new IntersectionObserver(([end]) => end.isIntersecting && showMore(), {
    rootMargin: "800px",
  });
  more.observe($("#queue-end"));
}
