// Pointing, choosing and measuring. Words reach the page only as text nodes.

const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const { items, ruler, model } = JSON.parse(one("#data").textContent);
const [photoView, photo, pixels, marks, card] = ["#photo .view", "#photo svg", "#pixels", "#marks", "#card"].map(one);
const frame = photo.viewBox.baseVal;
const plan = one("#plan svg");

let chosen = null; // the key that stays lit when nothing is pointed at
let lit = null;
let ends = []; // of the distance: each a place on the drawing and a point in metres
let pointer = null; // the keyboard's place on the drawing
let turntable = null;

function html(parent, tag, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

function svg(parent, tag, attributes = {}) {
  const element = parent.appendChild(document.createElementNS(photo.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const planMarks = svg(plan, "g", { id: "plan-marks" });
const litKeys = () => new Set(lit ? [lit, ...items[lit].related] : []);

function light(key) {
  lit = key ?? chosen;
  const keys = litKeys();
  const near = new Set();
  for (const edge of all("[data-ends]")) {
    const pair = edge.dataset.ends.split(" ");
    if (edge.classList.toggle("lit", pair.some((end) => keys.has(end)))) pair.forEach((end) => near.add(end));
  }
  for (const element of all("[data-key]")) {
    element.classList.toggle("lit", keys.has(element.dataset.key));
    element.classList.toggle("near", near.has(element.dataset.key));
  }
  const outline = items[lit]?.outline ?? "";
  const far = 2 * Math.max(frame.width + Math.abs(frame.x), frame.height + Math.abs(frame.y));
  one("#spot").setAttribute("d", outline);
  one("#veil").setAttribute("d", outline && `M${-far} ${-far}H${far}V${far}H${-far}Z${outline}`);
  document.body.classList.toggle("pointing", Boolean(lit));
  turntable?.light(keys);
  drawMarks();
}

function describe(key) {
  if (card.dataset.shown === (key ?? "")) return;
  card.dataset.shown = key ?? "";
  if (card.classList.toggle("empty", !key)) return;
  const [title, facts, neighbours] = ["h2", "dl", "ul"].map((tag) => card.querySelector(tag));
  title.textContent = items[key].name;
  facts.replaceChildren();
  for (const [name, value] of items[key].facts) {
    const fact = html(facts, "div");
    html(fact, "dt", name);
    html(fact, "dd", value);
  }
  neighbours.replaceChildren();
  for (const [other, relation] of Object.entries(items[key].neighbours)) {
    if (!items[other]) continue;
    const button = html(html(neighbours, "li"), "button");
    button.dataset.key = other;
    html(button, "span", items[other].name);
    html(button, "small", relation);
  }
}

function pointAtKey(key) {
  light(key);
  describe(lit);
}

function choose(key) {
  chosen = key;
  for (const button of all("nav button")) button.setAttribute("aria-pressed", button.dataset.key === key);
  pointAtKey(key);
}

function clear() {
  ends = [];
  choose(null);
}

const pixelAt = (place) => place.matrixTransform(pixels.transform.baseVal[0].matrix.inverse());
const surfaceAt = (place) => all("#surfaces path").find((path) => path.isPointInFill(pixelAt(place)))?.dataset.key;

function markEnd(place, key) {
  if (!key) return;
  ends = [...(ends.length === 1 ? ends : []), { place, point: pointAt(ruler, key, pixelAt(place)) }];
  choose(ends.length === 1 ? key : null);
}

/** Words on a rounded tag that keeps its size on the screen, and stays within the photo. */
function drawTag(words, { x, y }, unit, kind) {
  const tag = svg(marks, "g", { class: kind });
  const [box, text] = [svg(tag, "rect", { y: -12, height: 24, rx: 12 }), svg(tag, "text")];
  text.textContent = words;
  const half = text.getComputedTextLength() / 2 + 10;
  const within = (value, low, span, room) => Math.min(Math.max(value, low + room), low + span - room);
  const centre = [within(x, frame.x, frame.width, (half + 8) * unit), within(y, frame.y, frame.height, 20 * unit)];
  box.setAttribute("x", -half);
  box.setAttribute("width", 2 * half);
  tag.setAttribute("transform", `translate(${centre}) scale(${unit})`);
}

function drawSpan(parent, places, radius, kinds) {
  const [a, b] = places;
  for (const kind of b ? kinds : []) svg(parent, "line", { class: kind, x1: a.x, y1: a.y, x2: b.x, y2: b.y });
  for (const { x, y } of places) svg(parent, "circle", { cx: x, cy: y, r: radius });
}

function drawMarks() {
  const unit = 1 / (photo.getScreenCTM()?.a || 1);
  const [a, b] = ends;
  const metres = b && Math.hypot(...a.point.map((value, axis) => value - b.point[axis]));
  const scale = Number(plan.dataset.scale);
  const onPlan = ends.map(({ point }) => ruler.toPlan.map((row) => scale * dot(row, [...point, 1])));
  marks.replaceChildren();
  planMarks.replaceChildren();
  drawSpan(marks, ends.map((end) => end.place), 5 * unit, ["halo", ""]);
  drawSpan(planMarks, onPlan.map(([u, v]) => ({ x: u, y: -v })), 1.6, [""]);
  if (lit) drawTag(`${items[lit].name} · ${items[lit].size}`, { x: frame.x, y: frame.y }, unit, "name");
  if (b) {
    const middle = { x: (a.place.x + b.place.x) / 2, y: (a.place.y + b.place.y) / 2 - 18 * unit };
    drawTag(`${metres.toFixed(2)} m`, middle, unit, "length");
  }
  if (pointer) svg(marks, "circle", { class: "pointer", cx: pointer.x, cy: pointer.y, r: 9 * unit });
  const output = one("#distance");
  const hint = a ? "Now the other end" : "Click two points to measure";
  const words = b ? `${metres.toFixed(2)} m ± ${Math.max(0.01, metres * ruler.error).toFixed(2)}` : hint;
  if (output.value !== words) output.value = words;
  output.classList.toggle("done", Boolean(b));
}

const keyOf = (event) => event.target.closest?.("[data-key]")?.dataset.key ?? null;

// The card keeps its subject while its own buttons are pointed at.
function follow(event) {
  if (event.pointerType === "touch") return;
  if (card.contains(event.target)) light(keyOf(event) ?? (card.dataset.shown || null));
  else pointAtKey(keyOf(event));
}
document.addEventListener("pointerover", follow);
document.addEventListener("focusin", (event) => event.target.matches(":focus-visible") && follow(event));
document.documentElement.addEventListener("pointerleave", () => pointAtKey(null));

document.addEventListener("click", (event) => {
  const key = keyOf(event);
  const inCard = card.contains(event.target);
  if (photo.contains(event.target)) {
    markEnd(new DOMPoint(event.clientX, event.clientY).matrixTransform(photo.getScreenCTM().inverse()), key);
  } else if (key) {
    choose(key === chosen ? null : key);
    if (inCard) one("#clear").focus(); // the button that had the focus is gone
  }
});
document.addEventListener("keydown", (event) => event.key === "Escape" && clear());

photoView.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if ((!step && event.key !== "Enter" && event.key !== " ") || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  pointer ??= new DOMPoint(frame.x + frame.width / 2, frame.y + frame.height / 2);
  if (!step) return markEnd(pointer, surfaceAt(pointer));
  const length = Math.max(frame.width, frame.height) / (event.shiftKey ? 400 : 40);
  const moved = (value, low, span) => Math.min(Math.max(value, low + 0.5), low + span - 0.5);
  pointer = new DOMPoint(
    moved(pointer.x + step[0] * length, frame.x, frame.width),
    moved(pointer.y + step[1] * length, frame.y, frame.height),
  );
  pointAtKey(surfaceAt(pointer));
});
photoView.addEventListener("blur", () => {
  pointer = null;
  drawMarks();
});

one("#clear").addEventListener("click", clear);
one("#tint").addEventListener("click", ({ target }) => {
  target.setAttribute("aria-pressed", !photoView.classList.toggle("plain"));
});
for (const button of all(".enlarge")) {
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", button.closest("section").classList.toggle("large"));
  });
}
for (const drawing of all(".view > svg")) {
  const { width, height } = drawing.viewBox.baseVal;
  drawing.parentNode.style.setProperty("--shape", width / height);
  drawing.parentNode.style.setProperty("--width", width);
}
new ResizeObserver(drawMarks).observe(photoView);

const modelView = one("#model .view");
turntable = await showModel(modelView, model, one("image")?.getAttribute("href"));
if (turntable) {
  turntable.light(litKeys());
  one("#closer").addEventListener("click", () => turntable.zoom(0.8));
  one("#further").addEventListener("click", () => turntable.zoom(1.25));
} else {
  html(modelView, "p", "This browser has no WebGL 2, which the model needs.");
}
