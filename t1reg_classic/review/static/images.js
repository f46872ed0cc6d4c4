// Fetching a stack of images, and painting one of them. An address always gives the same pixels.

import { request } from "./api.js";

const MISSING = 65535;
const MOST_KEPT = 80;
const GREY = Uint8Array.from({ length: 768 }, (_, n) => n / 3);
const stacks = new Map();

// Calls `then` with the stack, at once if it is here already.
export function withStack(address, [width, height], then) {
  const entry = stacks.get(address) ?? {};
  stacks.delete(address);
  stacks.set(address, entry);
  if (stacks.size > MOST_KEPT) stacks.delete(stacks.keys().next().value);
  if (entry.stack) return then(entry.stack);
  entry.arrival ??= request(address)
    .then((response) => response.arrayBuffer())
    .then((bytes) => (entry.stack = new Stack(bytes, width, height)));
  return entry.arrival.then(then, () => stacks.delete(address));
}

class Stack {
  constructor(bytes, width, height) {
    [this.offset, this.step] = new Float32Array(bytes, 0, 2);
    Object.assign(this, { width, height, codes: new Uint16Array(bytes, 8), painted: [] });
  }

  value([i, j], plane = 0) {
    [i, j] = [Math.round(i), Math.round(j)];
    if (i < 0 || j < 0 || i >= this.width || j >= this.height) return null;
    const code = this.codes[(plane * this.height + j) * this.width + i];
    return code === MISSING ? null : this.offset + this.step * code;
  }

  // For each plane, the value that few pixels within `reach` voxels of `centre` exceed.
  peaks(centre, reach) {
    const planes = this.codes.length / (this.width * this.height);
    const steps = Array.from({ length: 41 }, (_, n) => n / 20 - 1);
    return (this.foundPeaks ??= Array.from({ length: planes }, (_, plane) => {
      const sample = (u, v) =>
        this.value([centre[0] + u * reach[0], centre[1] + v * reach[1]], plane) ?? 0;
      return Float32Array.from(steps.flatMap((u) => steps.map((v) => sample(u, v))))
        .sort()
        .at(-25);
    }));
  }

  // A canvas of one plane, with `table` spread from `low` to `high`, and black where it has no value.
  paint(plane, low, high, table = GREY) {
    const kept = this.painted[plane];
    if (kept?.low === low && kept.high === high) return kept.canvas;
    const { width, height } = this;
    const image = new ImageData(width, height);
    const codes = this.codes.subarray(plane * width * height);
    const gain = 256 / (high - low || 1);
    for (let n = 0; n < width * height; n++) {
      image.data[4 * n + 3] = 255;
      if (codes[n] === MISSING) continue;
      const at =
        3 * Math.max(0, Math.min(255, ((this.offset + this.step * codes[n] - low) * gain) | 0));
      for (let c = 0; c < 3; c++) image.data[4 * n + c] = table[at + c];
    }
    const canvas = new OffscreenCanvas(width, height);
    canvas.getContext("2d").putImageData(image, 0, 0);
    this.painted[plane] = { low, high, canvas };
    return canvas;
  }
}
