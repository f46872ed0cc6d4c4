import "./bullseye.js";
import "./details.js";
import { startKeys } from "./keys.js";
import { follow, refresh } from "./navigation.js";
import "./overview.js";
import { startQueue } from "./queue.js";
import "./segments.js";
import { startStage } from "./stage.js";
import { state, update } from "./state.js";

startQueue();
startStage();
startKeys();
addEventListener("popstate", follow);
addEventListener("resize", () => update({ selected: state.selected }));
document.addEventListener("visibilitychange", () =>
  document.hidden ? document.activeElement.blur() : refresh(),
);
addEventListener(
  "beforeunload",
  (event) => "busy" in document.body.dataset && event.preventDefault(),
);
follow();
