// Connecting the commands to the keyboard, the buttons and the help.

import { COMMANDS } from "./commands.js";
import { $, capital, html, put } from "./dom.js";
import { onChange, state } from "./state.js";

const NAMES = {
  ArrowUp: "↑",
  ArrowDown: "↓",
  ArrowLeft: "←",
  ArrowRight: "→",
  " ": "Space",
  Delete: "Del",
  Enter: "⏎",
};
const MOUSE = [
  ["Drag a contour", "Reshape it; with Shift, more finely"],
  ["Drag A or I", "Move the anterior or inferior insertion point"],
  ["Drag in the cavity", "Move all the contours"],
  ["Drag elsewhere", "Pan"],
  ["Wheel", "Zoom"],
  ["Right drag", "Change the window or the colour range"],
];
const commands = Object.assign({}, ...Object.values(COMMANDS));

const keyName = (key) =>
  key
    .split("+")
    .map((part) => NAMES[part] ?? capital(part))
    .join("+");

function keyOf(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const shift = event.shiftKey && (key.startsWith("Arrow") || event.ctrlKey || event.metaKey);
  return `${event.ctrlKey || event.metaKey ? "Ctrl+" : ""}${shift ? "Shift+" : ""}${key}`;
}

function onKey(event) {
  const { target } = event;
  if (document.querySelector("dialog[open]") || event.altKey || state.leaving) return;
  if (target.matches("textarea, select, input")) return event.key === "Escape" && target.blur();
  if (target.matches("button, a") && ["Enter", " "].includes(event.key)) return;
  const key = keyOf(event);
  const { run } =
    Object.values(commands).find(({ keys, when }) => keys.includes(key) && when()) ?? {};
  if (!run) return;
  event.preventDefault();
  // Holding Enter or A must not accept what nobody has seen.
  if (!event.repeat || /Arrow|[,.]/.test(key)) run(key);
}

function drawButtons() {
  for (const button of document.querySelectorAll("[data-command]")) {
    const { keys, button: text, when, help } = commands[button.dataset.command];
    const words = typeof text === "function" ? text() : text;
    if (button.firstChild?.data !== words)
      put(button, words, !button.matches(".short") && html("kbd", {}, keyName(keys[0])));
    if (help) button.title = `${help} (${keyName(keys[0])})`;
    if (button.closest("#examination")) button.disabled = !when();
  }
}

function drawHelp() {
  const section = (title, rows) =>
    html(
      "section",
      {},
      html("h3", {}, title),
      html(
        "dl",
        {},
        rows.map(([keys, text]) => [html("dt", {}, keys), html("dd", {}, text)]),
      ),
    );
  const caps = (keys) =>
    keys.length > 2 ? [`${keyName(keys[0])} … ${keyName(keys.at(-1)).at(-1)}`] : keys.map(keyName);
  const sections = Object.entries(COMMANDS).map(([title, own]) =>
    section(
      title,
      Object.values(own)
        .filter(({ help }) => help)
        .map(({ keys, help }) => [caps(keys).map((cap) => html("kbd", {}, cap)), help]),
    ),
  );
  put($("#help div"), sections, section("Mouse", MOUSE));
  $("#help").onclick = () => $("#help").close();
}

export function startKeys() {
  document.addEventListener("keydown", onKey);
  document.addEventListener("click", ({ target, detail }) => {
    // A control that kept the focus after a click would take the next key for itself.
    if (detail) target.closest("button, [type=checkbox], [type=range]")?.blur();
    const name = target.closest("[data-command]")?.dataset.command;
    if (name && !state.leaving && commands[name].when()) commands[name].run();
  });
  document.addEventListener(
    "change",
    ({ target }) => target.matches("select, [type=number]") && target.blur(),
  );
  onChange(drawButtons, ["examination", "selected", "playing", "frame", "tool"]);
  drawButtons();
  drawHelp();
}
