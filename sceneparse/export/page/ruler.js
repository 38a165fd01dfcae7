// Points in metres, with y up and places on the plan at (x, -z), and the one under a pixel of the photo.

const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);
const plus = (a, b, times = 1) => a.map((value, axis) => value + times * b[axis]);
const combined = (vectors, weights) => vectors.reduce((sum, vector, n) => plus(sum, vector, weights[n]), [0, 0, 0]);

/** Bilinear, on a lattice that spans `bounds`. */
function interpolated({ bounds: [left, top, right, bottom], values }, { x, y }) {
  const split = (share, last) => {
    const place = within(share, 0, 1) * last;
    const cell = Math.min(Math.floor(place), last - 1);
    return [cell, place - cell];
  };
  const [column, across] = split((x - left) / (right - left), values[0].length - 1);
  const [row, down] = split((y - top) / (bottom - top), values.length - 1);
  const along = (line) => line[column] + across * (line[column + 1] - line[column]);
  return along(values[row]) + down * (along(values[row + 1]) - along(values[row]));
}

/** On the surface that has this key. */
function pointUnder(ruler, key, pixel) {
  const ray = [...ruler.rays.map((lattice) => interpolated(lattice, pixel)), 1];
  const surface = ruler.surfaces[key];
  const inverseDepth = surface.slopes ? dot(surface.slopes, ray) : interpolated(surface, pixel);
  return plus(ruler.eye, combined(ruler.axes, ray), 1 / inverseDepth);
}

/** Whether the parse has any confidence in the direction of a point. */
function isKnown(ruler, point) {
  if (!ruler?.known) return true;
  const [across, down, depth] = ruler.axes.map((axis) => dot(axis, plus(point, ruler.eye, -1)));
  const [x, y] = [across / depth, down / depth];
  const crossed = ruler.known.flatMap((ring) => ring.filter(([ax, ay], n) => {
    const [bx, by] = ring.at(n - 1);
    return ay > y !== by > y && x < ax + ((y - ay) * (bx - ax)) / (by - ay);
  }));
  return crossed.length % 2 === 1;
}

