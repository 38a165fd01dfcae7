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
uniform bool textured, lit;
in vec2 texel;
in vec3 point;
out vec4 colour;
void main() {
  float facing = dot(normalize(cross(dFdx(point), dFdy(point))), vec3(0.36, 0.72, 0.6));
  vec3 own = textured ? texture(picture, texel).rgb : vec3(0.7, 0.69, 0.66) + 0.24 * facing;
  colour = vec4(mix(own, vec3(0.04, 0.39, 0.9), lit ? 0.45 : 0.0), 1.0);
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

async function uploadMesh(gl, { parts, buffer }) {
  const packed = new Blob([Uint8Array.from(atob(buffer), (letter) => letter.charCodeAt(0))]);
  const bytes = await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
  const split = 4 * parts.reduce((sum, part) => sum + part.count, 0);
  for (const [target, data] of [[gl.ELEMENT_ARRAY_BUFFER, bytes.slice(0, split)], [gl.ARRAY_BUFFER, bytes.slice(split)]]) {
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

/** Draws the model in `view`, and resolves to its controls; to null in a browser without WebGL 2. */
async function showModel(view, model, photoUrl) {
  const canvas = view.querySelector("canvas");
  const gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true }); // so that it prints
  if (!gl) return null;
  const program = linkedProgram(gl);
  const uniform = (name) => gl.getUniformLocation(program, name);
  const textures = new Map();
  await uploadMesh(gl, model);
  for (const name of new Set(model.parts.map((part) => part.texture).filter(Boolean))) {
    textures.set(name, await uploadTexture(gl, name === "photo" ? photoUrl : name));
  }
  gl.enable(gl.DEPTH_TEST);
  gl.enable(gl.CULL_FACE);

  const start = { yaw: model.heading * 0.7, pitch: 0.36, distance: 2.1 };
  const orbit = { ...start };
  let lit = new Set();
  let waiting = false;

  function draw() {
    waiting = false;
    const [width, height] = [view.clientWidth, view.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (!width || !height) return;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const [sy, cy, sp, cp] = [orbit.yaw, orbit.pitch].flatMap((angle) => [Math.sin(angle), Math.cos(angle)]);
    const back = [sy * cp, sp, cy * cp];
    const zoom = 2.4 * Math.min(width, height);
    gl.viewport(0, 0, width, height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniformMatrix3fv(uniform("turn"), false, [cy, 0, -sy, -sy * sp, cp, -cy * sp, ...back]);
    gl.uniform3fv(uniform("eye"), model.centre.map((value, axis) => value + back[axis] * orbit.distance * model.radius));
    gl.uniform3f(uniform("lens"), zoom / width, zoom / height, model.radius / 50);
    let offset = 0;
    for (const part of model.parts) {
      gl.uniform3fv(uniform("low"), part.low);
      gl.uniform3fv(uniform("span"), part.span);
      gl.uniform1i(uniform("lit"), lit.has(part.key));
      gl.uniform1i(uniform("textured"), textures.has(part.texture));
      gl.bindTexture(gl.TEXTURE_2D, textures.get(part.texture) ?? null);
      gl.drawElements(gl.TRIANGLES, part.count, gl.UNSIGNED_INT, offset);
      offset += 4 * part.count;
    }
    view.dataset.drawn = true;
  }

  function redraw() {
    if (!waiting) requestAnimationFrame(draw);
    waiting = true;
  }

  function move(yaw, pitch, factor = 1) {
    orbit.yaw += yaw;
    orbit.pitch = Math.min(Math.max(orbit.pitch + pitch, -0.3), 1.55);
    orbit.distance = Math.min(Math.max(orbit.distance * factor, 0.3), 8);
    redraw();
  }

  const moves = {
    ArrowLeft: [0.1, 0], ArrowRight: [-0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1],
    "+": [0, 0, 0.85], "=": [0, 0, 0.85], "-": [0, 0, 1 / 0.85], Home: [0, 0],
  };
  view.addEventListener("keydown", (event) => {
    if (!moves[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (event.key === "Home") Object.assign(orbit, start);
    move(...moves[event.key]);
  });
  let held = null;
  view.addEventListener("pointerdown", (event) => {
    view.setPointerCapture(event.pointerId);
    held = event;
  });
  view.addEventListener("pointermove", (event) => {
    if (held?.pointerId !== event.pointerId || !event.buttons) return;
    move((held.clientX - event.clientX) / 160, (event.clientY - held.clientY) / 160);
    held = event;
  });
  view.addEventListener("lostpointercapture", () => (held = null));
  view.addEventListener("wheel", (event) => {
    if (document.activeElement !== view && !event.ctrlKey) return; // the page is being scrolled
    event.preventDefault();
    move(0, 0, Math.exp(event.deltaY / 600));
  }, { passive: false });
  new ResizeObserver(redraw).observe(view);

  return {
    zoom: (factor) => move(0, 0, factor),
    light(keys) {
      lit = keys;
      redraw();
    },
  };
}

