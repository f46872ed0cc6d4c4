// A square window on a slice: its pixels on a canvas, and an SVG layer over them.

import { centre } from "./curves.js";
import { html, svg } from "./dom.js";
import { withStack } from "./images.js";
import { state } from "./state.js";

export const SIDE = 400; // of the SVG layer, in its own units

export const wholeImage = (slice) => ({
  centre: slice.shape.map((size) => (size - 1) / 2),
  span: Math.max(...slice.shape.map((size, axis) => size * slice.spacing_mm[axis])),
});

// The first choice of camera: its centre in voxels, and its width in mm.
export function framing(slice, margin = 1.9) {
  if (!slice.focus) return wholeImage(slice);
  const middle = centre(slice.focus);
  const radii = slice.focus.map((point) =>
    Math.hypot(...point.map((at, axis) => (at - middle[axis]) * slice.spacing_mm[axis])),
  );
  return { centre: middle, span: margin * Math.max(2 * Math.max(...radii), 50) };
}

export const cameraOf = (slice) => state.camera ?? framing(slice);

// From voxels to the SVG layer, turned as a radiologist reads the slice.
export function placement(slice, camera) {
  const columns = [
    [0, 0],
    [0, 0],
  ];
  slice.view.axes.forEach((axis, n) => {
    columns[axis][n] = (slice.view.steps[n] * slice.spacing_mm[axis] * SIDE) / camera.span;
  });
  return new DOMMatrix([...columns.flat(), SIDE / 2, SIDE / 2]).translate(
    -camera.centre[0],
    -camera.centre[1],
  );
}

export function mapped(matrix, [x, y]) {
  const point = matrix.transformPoint({ x, y });
  return [point.x, point.y];
}

// Small viewers by name. They outlive an edit, so only those that it changed are painted again.
export function pool() {
  const viewers = new Map();
  return (name) => viewers.get(name) ?? viewers.set(name, new Viewer()).get(name);
}

export class Viewer {
  constructor(box = html("div", { class: "viewer" })) {
    this.box = box;
    this.canvas = html("canvas");
    this.layer = svg("svg", { viewBox: `0 0 ${SIDE} ${SIDE}` });
    box.append(this.canvas, this.layer);
  }

  // `paint` turns the stack at `address` into a canvas of the slice's pixels.
  show(slice, camera, address, paint) {
    const matrix = (this.matrix = placement(slice, camera));
    if (this.id !== slice.id || !address) {
      this.canvas.width = 0; // never another slice's pixels
      this.drawn = [];
    }
    Object.assign(this, { id: slice.id, stack: null });
    if (!address) return;
    withStack(address, slice.shape, (stack) => {
      if (this.matrix !== matrix) return;
      this.stack = stack;
      const wanted = [paint(stack), matrix.toString(), innerWidth, innerHeight];
      if (wanted.every((part, n) => part === this.drawn[n])) return;
      this.drawn = wanted;
      const side = Math.round(this.box.clientWidth * devicePixelRatio);
      const context = Object.assign(this.canvas, { width: side, height: side }).getContext("2d");
      context.setTransform(new DOMMatrix().scale(side / SIDE).multiply(matrix));
      context.imageSmoothingQuality = side > 200 ? "high" : "low";
      context.drawImage(wanted[0], -0.5, -0.5);
    });
  }

  voxelAt(event) {
    const { left, top, width } = this.box.getBoundingClientRect();
    const at = [event.clientX - left, event.clientY - top].map((pixels) => (pixels * SIDE) / width);
    return mapped(this.matrix.inverse(), at);
  }
}
