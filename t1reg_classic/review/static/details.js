// The examination's heading, and what is known and decided about the selected slice.

import { LEVELS, decide, decideAll, withdrawal } from "./actions.js";
import { patientValue } from "./bullseye.js";
import { $, capital, figure, html, put, verdictBadge } from "./dom.js";
import { visiting } from "./queue.js";
import { QUANTITIES, current, onChange, sliceById, state } from "./state.js";

const TOTALS = [
  ["Native T1", "native", "global"],
  ["Septum", "native", "septum"],
  ["Post-contrast", "post", "global"],
  ["ECV", "ecv", "global"],
];
let commenting = null; // the slice whose comment is being typed

const signature = ({ reader, time }) =>
  `${reader}, ${new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`;

function drawHeading() {
  const { study, folder, key } = state.examination;
  put($("#study"), study);
  put($("#folder"), folder);
  put(
    $("#position"),
    visiting.includes(key) && `${visiting.indexOf(key) + 1} of ${visiting.length}`,
  );
  put(
    $("#totals"),
    TOTALS.map(([title, quantity, part]) => {
      const [value, { unit, digits }] = [patientValue(quantity, part), QUANTITIES[quantity]];
      return (
        value != null &&
        html(
          "div",
          { "data-total": `${quantity} ${part}` },
          html("dt", {}, title),
          html("dd", {}, figure(value, digits), html("small", {}, unit)),
        )
      );
    }),
  );
}

function fillSelect(select, options, value) {
  put(
    select,
    options.map(([own, text]) => html("option", { value: own }, text)),
  ).value = value;
  select.parentElement.hidden = !options.length;
}

function drawBar(slice) {
  put(
    $("#slice-title"),
    capital(
      `${slice.level ?? ""} ${slice.contrast === "post" ? "post-contrast" : slice.level ? "native" : "slice"}`.trim(),
    ),
    html("small", {}, slice.title),
  );
  const judged = { accepted: ["pass", "✓ Accepted"], rejected: ["fail", "✕ Rejected"] }[
    slice.state
  ];
  put(
    $("#slice-state"),
    judged
      ? html("span", { class: ["badge", "solid", judged[0]] }, judged[1])
      : verdictBadge(slice.verdict),
  );
  fillSelect(
    $("#level"),
    slice.level ? LEVELS.map((level) => [level, capital(level)]) : [],
    slice.level,
  );
  const titleOf = (result) => state.examination.slices.find((own) => own.result === result).series;
  const partners = slice.candidates.map((result) => [result, titleOf(result)]);
  fillSelect(
    $("#pair"),
    partners.length ? [...partners, ["", "None"]] : [],
    sliceById(slice.partner)?.result ?? "",
  );
}

function staleNotice(slice) {
  const settle = (change) => () =>
    decideAll(() => slice.stale.map(({ decision }) => [slice, change(decision)]));
  return html(
    "div",
    { class: ["finding", "review"], id: "stale" },
    html("b", {}, "The map has changed since these decisions, so they are not applied."),
    html(
      "ul",
      {},
      slice.stale.map((entry) => html("li", {}, entry.text, html("small", {}, signature(entry)))),
    ),
    html("button", { onclick: settle((decision) => decision) }, "Apply them to this map"),
    html("button", { onclick: settle(withdrawal) }, "Discard them"),
  );
}

function drawFindings(slice) {
  const finding = (tone, lines) =>
    lines.length > 0 &&
    html(
      "div",
      { class: ["finding", tone] },
      lines.map((line) => html("p", {}, line)),
    );
  put(
    $("#findings"),
    slice?.stale.length > 0 && staleNotice(slice),
    slice && finding(slice.verdict === "pass" ? "note" : slice.verdict, slice.reasons),
    finding("fail", [slice?.problem, ...state.examination.problems].filter(Boolean)),
    slice && finding("note", slice.notes),
  );
}

function drawDecisions(slice) {
  if (commenting?.id !== slice.id) $("#comment").value = slice.comment;
  put(
    $("#decisions"),
    slice.decisions
      .toReversed()
      .map((entry) =>
        html(
          "li",
          {},
          html("span", {}, entry.text, html("small", {}, signature(entry))),
          html(
            "button",
            {
              class: "quiet",
              title: "Withdraw this decision",
              onclick: () => decide(slice, withdrawal(entry.decision)),
            },
            "↺",
          ),
        ),
      ),
  );
}

function saveComment() {
  const [slice, text] = [commenting, $("#comment").value.trim()];
  commenting = null;
  if (slice && text !== slice.comment) decide(slice, { kind: "comment", text });
}

$("#level").onchange = ({ target }) => decide(current(), { kind: "level", level: target.value });
$("#pair").onchange = ({ target }) =>
  decide(current(), { kind: "pair", post: target.value || null });
$("#comment").oninput = () => (commenting ??= current());
$("#comment").onblur = saveComment;
$("#comment").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  event.stopPropagation();
  event.target.blur();
};

onChange(() => {
  const slice = current();
  $("#examination").classList.toggle("empty", !slice);
  drawHeading();
  drawFindings(slice);
  if (!slice) return;
  drawBar(slice);
  drawDecisions(slice);
}, ["examination", "selected"]);
