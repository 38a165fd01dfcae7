// The model's triangles, and where a ray first meets them.

const STEPS = 65535;

/** Triangles index vertices, which are x, y, z, u and v in steps of their part's bounds. */
async function unpackedMesh({ parts, buffer }) {
  const packed = new Blob([Uint8Array.from(atob(buffer), (letter) => letter.charCodeAt(0))]);
  const bytes = await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
  let count = 0;
  for (const part of parts) {
    part.first = count;
    count += part.count;
  }
  return { triangles: new Uint32Array(bytes, 0, count), vertices: new Uint16Array(bytes, 4 * count) };
}

function meetsBounds(origin, ray, furthest) {
  const ends = origin.map((start, axis) => [-1, STEPS + 1].map((side) => (side - start) / ray[axis]));
  const [enters, leaves] = [Math.min, Math.max].map((pick) => ends.map((pair) => pick(...pair)));
  return Math.max(0, ...enters) <= Math.min(furthest, ...leaves);
}

/** The nearest of `parts` that faces the ray, and the point on it; or null. Möller and Trumbore's test. */
function firstHit({ triangles, vertices }, parts, eye, direction) {
  let [hit, nearest] = [null, Infinity];
  for (const part of parts) {
    const inSteps = (vector) => vector.map((value, axis) => (value * STEPS) / part.span[axis]);
    const [origin, ray] = [inSteps(plus(eye, part.low, -1)), inSteps(direction)];
    if (!meetsBounds(origin, ray, nearest)) continue;
    const [rx, ry, rz] = ray;
    for (let n = part.first; n < part.first + part.count; n += 3) {
      const a = 5 * triangles[n], b = 5 * triangles[n + 1], c = 5 * triangles[n + 2];
      const x = vertices[a], y = vertices[a + 1], z = vertices[a + 2];
      const bx = vertices[b] - x, by = vertices[b + 1] - y, bz = vertices[b + 2] - z;
      const cx = vertices[c] - x, cy = vertices[c + 1] - y, cz = vertices[c + 2] - z;
      const px = ry * cz - rz * cy, py = rz * cx - rx * cz, pz = rx * cy - ry * cx;
      const ox = origin[0] - x, oy = origin[1] - y, oz = origin[2] - z;
      const facing = bx * px + by * py + bz * pz, u = ox * px + oy * py + oz * pz;
      if (facing <= 0 || u < 0 || u > facing) continue;
      const qx = oy * bz - oz * by, qy = oz * bx - ox * bz, qz = ox * by - oy * bx;
      const v = rx * qx + ry * qy + rz * qz, reach = (cx * qx + cy * qy + cz * qz) / facing;
      if (v >= 0 && u + v <= facing && reach > 0 && reach < nearest) [hit, nearest] = [part, reach];
    }
  }
  return hit && { key: hit.key, point: plus(eye, direction, nearest) };
}

