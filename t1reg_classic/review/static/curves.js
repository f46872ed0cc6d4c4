// Closed curves of points [i, j].

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

export const shifted = (point, by, share = 1) => [
  point[0] + share * by[0],
  point[1] + share * by[1],
];

export const offset = (from, to) => [to[0] - from[0], to[1] - from[1]];

export const centre = (points) =>
  points.reduce((sum, point) => shifted(sum, point, 1 / points.length), [0, 0]);

// The length along the curve up to each point, and then the whole length.
function lengths(points) {
  const sums = [0];
  points.forEach((point, n) =>
    sums.push(sums[n] + distance(point, points[(n + 1) % points.length])),
  );
  return sums;
}

export function evenlySpaced(points, count) {
  const sums = lengths(points);
  return Array.from({ length: count }, (_, k) => {
    const along = (k * sums.at(-1)) / count;
    const n = Math.min(
      sums.findLastIndex((sum) => sum <= along),
      points.length - 1,
    );
    const share = (along - sums[n]) / (sums[n + 1] - sums[n] || 1);
    return shifted(points[n], offset(points[n], points[(n + 1) % points.length]), share);
  });
}

// A smooth curve through the points, by the four-point scheme of Dyn, Levin and Gregory.
export function through(points) {
  for (let round = 0; round < 4; round++) {
    const old = points;
    const at = (n) => old.at(n % old.length);
    points = old.flatMap((point, n) => [
      point,
      [0, 1].map((c) => (9 * (point[c] + at(n + 1)[c]) - at(n - 1)[c] - at(n + 2)[c]) / 16),
    ]);
  }
  return points;
}

// The curve with the place nearest to `grip` moved, and its neighbours less so. `reach` is a share
// of the curve's length.
export function pulled(points, grip, by, reach) {
  const sums = lengths(points);
  const gaps = points.map((point) => distance(point, grip));
  const held = sums[gaps.indexOf(Math.min(...gaps))];
  return points.map((point, n) => {
    const apart = Math.abs(sums[n] - held) / sums.at(-1);
    return shifted(point, by, Math.exp(-0.5 * (Math.min(apart, 1 - apart) / reach) ** 2));
  });
}

export function movedHeart(heart, by) {
  const moved = { ...heart };
  for (const name of ["rv_anterior", "rv_inferior"]) moved[name] = shifted(heart[name], by);
  for (const name of ["endocardium", "epicardium", "right_ventricle"]) {
    moved[name] = heart[name].map((point) => shifted(point, by));
  }
  return moved;
}
