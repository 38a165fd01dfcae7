// The model, unlit, on a turntable. Faces are drawn from the front only, so the near walls never hide the room.

const VERTEX_SHADER = `#version 300 es
layout(location = 0) in vec3 place;
layout(location = 1) in vec2 uv;
uniform vec3 low, span, eye;
uniform mat3 turn;
uniform vec3 lens;  // zoom across, zoom up, nearest depth
out vec2 texel;
out vec3 point;
void main() {
  point = (low + place * span - eye) * turn;
  texel = vec2(uv.x, 1.0 - uv.y);
  gl_Position = vec4(point.xy * lens.xy, -point.z - 2.0 * lens.z, -point.z);
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
uniform sampler2D picture;
uniform bool textured, lit, glazed;
in vec2 texel;
in vec3 point;
out vec4 colour;
void main() {
  float facing = dot(normalize(cross(dFdx(point), dFdy(point))), vec3(0.36, 0.72, 0.6));
  vec3 own = textured ? texture(picture, texel).rgb : vec3(0.7, 0.69, 0.66) + 0.24 * facing;
  vec3 accent = vec3(0.04, 0.39, 0.9);
  colour = glazed ? 0.4 * vec4(accent, 1.0) : vec4(mix(own, accent, lit ? 0.45 : 0.0), 1.0);
}`;

function linkedProgram(gl) {
  const program = gl.createProgram();
  for (const [type, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  return program;
}

function uploadMesh(gl, { triangles, vertices }) {
  for (const [target, data] of [[gl.ELEMENT_ARRAY_BUFFER, triangles], [gl.ARRAY_BUFFER, vertices]]) {
    gl.bindBuffer(target, gl.createBuffer());
    gl.bufferData(target, data, gl.STATIC_DRAW);
  }
  for (const [location, size, offset] of [[0, 3, 0], [1, 2, 6]]) {
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, size, gl.UNSIGNED_SHORT, true, 10, offset);
  }
}

async function uploadTexture(gl, url) {
  const image = new Image();
  await new Promise((onload, onerror) => Object.assign(image, { onload, onerror, src: url }));
  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, image);
  gl.generateMipmap(gl.TEXTURE_2D);
  for (const side of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, side, gl.CLAMP_TO_EDGE);
  return texture;
}

/** Resolves to a function that paints the parts, with some keys lit, as a camera sees them. */
async function painter(gl, model, mesh, photoUrl) {
  const program = linkedProgram(gl);
  const uniform = (name) => gl.getUniformLocation(program, name);
  const textures = [];
  uploadMesh(gl, mesh);
  for (const url of model.textures) textures.push(await uploadTexture(gl, url ?? photoUrl));
  gl.enable(gl.BLEND);
  gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);

  function paintPart(part, lit, glazed) {
    gl.uniform3fv(uniform("low"), part.low);
    gl.uniform3fv(uniform("span"), part.span);
    gl.uniform1i(uniform("lit"), lit);
    gl.uniform1i(uniform("glazed"), glazed);
    gl.uniform1i(uniform("textured"), part.texture !== null);
    gl.bindTexture(gl.TEXTURE_2D, textures[part.texture] ?? null);
    gl.drawElements(gl.TRIANGLES, part.count, gl.UNSIGNED_INT, 4 * part.first);
  }

  return ({ axes, eye, focal }, keys) => {
    const { width, height } = gl.canvas;
    const zoom = 2 * focal * devicePixelRatio;
    gl.viewport(0, 0, width, height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniformMatrix3fv(uniform("turn"), false, axes.flat());
    gl.uniform3fv(uniform("eye"), eye);
    gl.uniform3f(uniform("lens"), zoom / width, zoom / height, model.radius / 50);
    gl.enable(gl.DEPTH_TEST);
    gl.enable(gl.CULL_FACE);
    gl.cullFace(gl.BACK);
    for (const part of model.parts) if (!part.outline) paintPart(part, keys.has(part.key), false);
    // What is lit shows even if it is not drawn: a near wall from behind, or the outline of a window.
    const lit = model.parts.filter((part) => keys.has(part.key));
    gl.cullFace(gl.FRONT);
    for (const part of lit) if (part.key[0] === "f") paintPart(part, true, true);
    gl.disable(gl.DEPTH_TEST);
    gl.disable(gl.CULL_FACE);
    for (const part of lit) if (part.outline) paintPart(part, true, true);
  };
}

/** Resolves to null in a browser without WebGL 2. */
async function modelView(element, model, ruler, changed) {
  const canvas = element.querySelector("canvas");
  const gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true }); // so that it prints
  if (!gl) return null;
  const mesh = await unpackedMesh(model);
  const paint = await painter(gl, model, mesh, document.querySelector("image")?.getAttribute("href"));
  const solid = model.parts.filter((part) => !part.outline);
  const pointable = model.parts.filter((part) => !part.outline || part.key[0] === "w");
  const start = { centre: model.centre, ...model.orbit };
  let orbit = start;
  let lit = new Set();
  let waiting = false;

  /** Its axes are right, up and back, and its focal length is in client pixels. */
  function camera() {
    const [sy, cy, sp, cp] = [orbit.yaw, orbit.pitch].flatMap((angle) => [Math.sin(angle), Math.cos(angle)]);
    const axes = [[cy, 0, -sy], [-sy * sp, cp, -cy * sp], [sy * cp, sp, cy * cp]];
    const focal = 1.2 * Math.min(0.85 * element.clientWidth, element.clientHeight);
    return { axes, focal, eye: plus(orbit.centre, axes[2], orbit.distance * model.radius) };
  }

  function draw() {
    waiting = false;
    const [width, height] = [element.clientWidth, element.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (!width || !height) return;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    paint(camera(), lit);
    element.dataset.drawn = true;
    changed();
  }

  function show(changes) {
    orbit = { ...orbit, ...changes };
    if (!waiting) requestAnimationFrame(draw);
    waiting = true;
  }

  function hitAt({ x, y }, parts) {
    const [{ axes, eye, focal }, middle] = [camera(), middleOf(element)];
    return firstHit(mesh, parts, eye, combined(axes, [x - middle.x, middle.y - y, -focal]));
  }

  new ResizeObserver(() => show()).observe(element);
  return {
    element,
    givesWholes: true,
    keyAt: (place) => hitAt(place, pointable)?.key,
    endAt(place) {
      const hit = hitAt(place, solid);
      return hit && { point: hit.point, unknown: !isKnown(ruler, hit.point) };
    },
    placeOf({ point }) {
      const [{ axes, eye, focal }, middle] = [camera(), middleOf(element)];
      const [right, up, back] = axes.map((axis) => dot(axis, plus(point, eye, -1)));
      return back < 0 && { x: middle.x - (focal * right) / back, y: middle.y + (focal * up) / back };
    },
    reset: () => show(start),
    turn: (right, down) => show({ yaw: orbit.yaw - right / 160, pitch: within(orbit.pitch + down / 160, -0.3, 1.55) }),
    zoom: (factor) => show({ distance: within(orbit.distance / factor, 0.3, 8) }),
    slide(right, down) {
      const { axes, focal } = camera();
      show({ centre: plus(orbit.centre, combined(axes, [-right, down, 0]), (orbit.distance * model.radius) / focal) });
    },
    light(keys) {
      lit = keys;
      show();
    },
  };
}

