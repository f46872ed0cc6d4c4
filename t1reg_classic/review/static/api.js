// Requests to the server. Addresses are relative, so each carries the token in the page's own.

import { toast } from "./dialogs.js";

const STOPPED = "The server has stopped. Earlier decisions are saved; start t1moco review again.";

export async function request(path, body) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(path, options).catch(() => null);
  if (!response || response.status === 403) throw new Error(STOPPED);
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export const json = async (path, body) => (await request(path, body)).json();

export const examinationPath = (key) => `api/examinations/${encodeURIComponent(key)}`;

let last = Promise.resolve();
let waiting = 0;

// Runs steps one after another, so that quick keys act in the order in which they were pressed.
export function inTurn(step) {
  waiting += 1;
  document.body.dataset.busy = "";
  last = last
    .then(step)
    .catch((error) => toast(error.message, "fail"))
    .finally(() => --waiting || delete document.body.dataset.busy);
  return last;
}

export const isLastInTurn = () => waiting <= 1;
