// Short notices, and the question that asks for a reason or a name.

import { $, html, put } from "./dom.js";

let timer;

export function toast(text, tone = "") {
  const box = Object.assign(put($("#toast"), text), { hidden: false, className: tone });
  clearTimeout(timer);
  timer = setTimeout(() => (box.hidden = true), tone ? 8000 : 2500);
}

// Resolves to an option, which its number picks, to the text typed, or to null if cancelled.
export function ask(title, options, placeholder, text = "") {
  const dialog = $("#ask");
  const input = Object.assign($("#ask input"), { value: text, placeholder });
  return new Promise((resolve) => {
    const answer = (value) => {
      resolve(value);
      dialog.close();
    };
    put($("#ask h2"), title);
    put(
      $("#ask .options"),
      options.map((option, n) =>
        html(
          "button",
          { type: "button", onclick: () => answer(option) },
          html("kbd", {}, n + 1),
          option,
        ),
      ),
    );
    input.onkeydown = (event) => {
      const option = !input.value && !event.repeat && options[event.key - 1];
      if (option || event.key === "Enter") {
        event.preventDefault();
        event.stopPropagation();
        if (option || input.value.trim()) answer(option || input.value.trim());
      }
    };
    dialog.oncancel = () => resolve(null);
    dialog.showModal();
    input.select();
    input.focus();
  });
}
