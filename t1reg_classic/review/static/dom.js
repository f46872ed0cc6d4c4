// Building elements. Strings only ever become text nodes, so no label or comment can be markup.

export const $ = (selector) => document.querySelector(selector);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "class") node.classList.add(...[value].flat().filter(Boolean));
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return put(node, children);
}

export function put(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const figure = (value, digits = 0) => (value == null ? "–" : value.toFixed(digits));

const VERDICTS = { pass: "Pass", review: "Doubtful", fail: "Fail" };

export const verdictBadge = (verdict) =>
  verdict && html("span", { class: ["badge", verdict] }, VERDICTS[verdict]);
