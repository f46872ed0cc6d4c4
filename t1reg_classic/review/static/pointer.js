// The mouse on a large view: moving contours, drawing, panning, zooming and windowing.

import { decide, setHeart } from "./actions.js";
import { distance, movedHeart, offset, pulled, shifted } from "./curves.js";
import { addPoint, closeContour, trace } from "./drawing.js";
import { current, shownHeart, state, update } from "./state.js";
import { cameraOf } from "./viewer.js";

const CLICK_PIXELS = 3; // a press that moves less is a click
const REACH = 0.07;
const FINE_REACH = 0.025;

// Each gesture gives { move(by, event), end(moved) }, where `by` is in voxels from its start.

function reshaping(part, grip) {
  const [slice, heart] = [current(), shownHeart()];
  return {
    move(by, event) {
      const reach = event.shiftKey ? FINE_REACH : REACH;
      if (part === "heart") update({ draft: movedHeart(heart, by) });
      else if (part.startsWith("rv_"))
        update({ draft: { ...heart, [part]: shifted(heart[part], by) } });
      else update({ draft: { ...heart, [part]: pulled(heart[part], grip, by, reach) } });
    },
    end: (moved) => moved && state.draft && setHeart(slice, state.draft),
  };
}

function movingRegion(name) {
  const slice = current();
  const region = slice.regions.find((own) => own.name === name);
  const { contour } = region;
  return {
    move(by) {
      region.contour = contour.map((point) => shifted(point, by));
      update({ hovered: null });
    },
    end: (moved) => moved && decide(slice, { kind: "region", name, contour: region.contour }),
  };
}

function sketching(viewer, start) {
  const near = (point) => distance(point, start) * Math.hypot(viewer.matrix.a, viewer.matrix.b) < 6;
  return {
    move: (by) => trace(shifted(start, by)),
    end(moved) {
      const { points, freehand } = state.tool ?? {};
      if (!points) return;
      const again = points.length > 2 && (near(points[0]) || near(points.at(-1)));
      if ((moved && freehand) || again) closeContour();
      else addPoint(start);
    },
  };
}

function panning() {
  const camera = cameraOf(current());
  return {
    move: (by) => update({ camera: { ...camera, centre: shifted(camera.centre, by, -1) } }),
  };
}

function gestureOf(viewer, event, setWindow) {
  const { part, name } = event.target.closest("[data-part]")?.dataset ?? {};
  if (event.button === 2)
    return { move: (_, { movementX, movementY }) => setWindow(movementX / 400, movementY / 400) };
  if (event.button === 0 && state.tool) return sketching(viewer, viewer.voxelAt(event));
  if (event.button !== 0 || !part) return panning();
  return part === "region" ? movingRegion(name) : reshaping(part, viewer.voxelAt(event));
}

export function attachPointer(viewer, setWindow) {
  const { box } = viewer;
  box.oncontextmenu = (event) => event.preventDefault();
  box.onpointerdown = (first) => {
    const gesture = gestureOf(viewer, first, setWindow);
    const { id } = current();
    let moved = false;
    box.setPointerCapture(first.pointerId);
    box.onpointermove = (event) => {
      moved ||=
        Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY) > CLICK_PIXELS;
      if (moved && current()?.id === id)
        gesture.move(offset(viewer.voxelAt(first), viewer.voxelAt(event)), event);
    };
    box.onpointerup = box.onpointercancel = () => {
      box.onpointermove = box.onpointerup = box.onpointercancel = null;
      if (current()?.id === id) gesture.end?.(moved);
    };
  };
  box.onwheel = (event) => {
    event.preventDefault();
    const { centre, span } = cameraOf(current());
    const wanted = Math.min(Math.max(span * Math.exp(Math.sign(event.deltaY) / 8), 20), 1000);
    const towards = offset(centre, viewer.voxelAt(event));
    update({ camera: { centre: shifted(centre, towards, 1 - wanted / span), span: wanted } });
  };
}
