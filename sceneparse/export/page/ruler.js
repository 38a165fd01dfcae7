// The 3D point under a pixel of the photo.

const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);

/** Bilinear, on a square lattice that spans `bounds`. */
function interpolated({ bounds: [left, top, right, bottom], values }, { x, y }) {
  const last = values.length - 1;
  const [[column, across], [row, down]] = [(x - left) / (right - left), (y - top) / (bottom - top)].map((share) => {
    const cell = Math.min(Math.max(Math.floor(share * last), 0), last - 1);
    return [cell, share * last - cell];
  });
  const along = (line) => line[column] + across * (line[column + 1] - line[column]);
  return along(values[row]) + down * (along(values[row + 1]) - along(values[row]));
}

/** Metres in the camera frame, on the surface that has this key. */
function pointAt(ruler, key, pixel) {
  const ray = [...ruler.rays.map((lattice) => interpolated(lattice, pixel)), 1];
  const surface = ruler.surfaces[key];
  const inverseDepth = surface.slopes ? dot(surface.slopes, ray) : interpolated(surface, pixel);
  return ray.map((value) => value / inverseDepth);
}

