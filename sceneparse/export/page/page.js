// Pointing, choosing and measuring. Words reach the page only as text nodes.

const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const { items, ruler, plan, model, scaleError } = JSON.parse(one("#data").textContent);
const card = one("#card");
const views = [];

let chosen = null; // the key that stays lit when nothing is pointed at
let lit = null;
let pointed = null; // the view that the mouse or the keyboard points into, and the place
let measuring = false;
let ends = []; // of the distance
let refused = false; // whether the last tap was on a point of unknown depth

function html(parent, tag, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

function light(key) {
  lit = key;
  const item = items[key];
  const keys = new Set(item ? [key, ...item.related] : []);
  const nodes = new Set([...keys, ...(item?.holders ?? [])]);
  const near = new Set();
  for (const edge of all("[data-ends]")) {
    const pair = edge.dataset.ends.split(" ");
    if (edge.classList.toggle("lit", pair.some((end) => nodes.has(end)))) pair.forEach((end) => near.add(end));
  }
  for (const element of all("[data-key]")) {
    element.classList.toggle("lit", (element.closest("#graph") ? nodes : keys).has(element.dataset.key));
    element.classList.toggle("near", near.has(element.dataset.key));
  }
  const veil = one("#veil");
  one("#spot")?.setAttribute("d", item?.outline ?? "");
  veil?.setAttribute("d", item?.outline ? veil.dataset.whole + item.outline : "");
  document.body.classList.toggle("pointing", Boolean(item));
  for (const view of views) view.light?.(keys);
}

function describe(key) {
  if (card.dataset.shown === (key ?? "")) return;
  card.dataset.shown = key ?? "";
  const [title, facts, neighbours] = ["h2", "dl", "ul"].map((tag) => card.querySelector(tag));
  title.textContent = items[key]?.name ?? "";
  facts.replaceChildren();
  for (const [name, value] of items[key]?.facts ?? []) {
    const fact = html(facts, "div");
    html(fact, "dt", name);
    html(fact, "dd", value);
  }
  neighbours.replaceChildren();
  for (const [other, relation] of Object.entries(items[key]?.neighbours ?? {})) {
    if (!items[other]) continue;
    const button = html(html(neighbours, "li"), "button");
    button.dataset.key = other;
    html(button, "span", items[other].name);
    html(button, "small", relation);
  }
}

const metresBetween = (a, b) => Math.hypot(...plus(a.point, b.point, -1));

/** The plan shows a slanting line shorter than it is. */
function lengthLabel(view, a, b) {
  const [x, y, z] = plus(a.point, b.point, -1);
  const [metres, level] = [Math.hypot(x, y, z), Math.hypot(x, z)];
  return view.isLevel && metres - level > 0.01 ? `${level.toFixed(2)} m level` : `${metres.toFixed(2)} m`;
}

/** The photo and the model give the sofa, and the graph one of its surfaces. */
function keyUnder(view, place) {
  const key = view.keyAt(place);
  return items[key] ? (view.givesWholes && items[key].whole) || key : null;
}

function refreshMarks() {
  const next = measuring && ends.length === 1 && pointed?.view.endAt?.(pointed.place);
  const shown = next && !next.unknown && metresBetween(ends[0], next) > 0 ? [ends[0], next] : ends;
  const item = items[pointed?.key];
  const name = item && `${item.name} · ${item.size}`;
  for (const view of views) {
    const length = shown[1] && lengthLabel(view, ...shown);
    drawMarks(view, { ends: shown, length, name, pointer: pointed?.view === view && pointed.place });
  }
}

function refresh() {
  const metres = ends[1] && metresBetween(...ends);
  const hint = refused ? "The depth there is unknown. Pick another point." : `Pick the ${ends[0] ? "other" : "first"} end.`;
  const words = ends[1] ? `${metres.toFixed(2)} m ± ${Math.max(0.01, metres * scaleError).toFixed(2)}` : hint;
  const output = one("#distance");
  if (output.value !== words) output.value = words;
  output.classList.toggle("done", ends.length === 2);
  document.body.classList.toggle("measuring", measuring);
  one("#measure").setAttribute("aria-pressed", measuring);
  for (const button of all("nav button")) button.setAttribute("aria-pressed", button.dataset.key === chosen);
  pointAtKey(pointed?.key);
}

function pointAtKey(key) {
  const shown = key ?? chosen;
  if (shown !== lit) light(shown);
  describe(measuring ? null : shown);
  refreshMarks();
}

function point(view, place) {
  pointed = view && { view, place, key: measuring ? null : keyUnder(view, place) };
  pointAtKey(pointed?.key);
}

/** A distance that is finished stays in view; half of one is dropped. */
function setMeasuring(on) {
  [measuring, refused, chosen, pointed] = [on, false, null, null];
  if (ends.length < 2) ends = [];
  refresh();
}

function choose(key) {
  if (measuring) setMeasuring(false);
  chosen = key === chosen ? null : key;
  refresh();
}

function tap(view, place) {
  pointed = place.byKeys ? { view, place } : null;
  if (!measuring || !view.endAt) return choose(keyUnder(view, place));
  const end = view.endAt(place);
  if (!end) return;
  refused = Boolean(end.unknown);
  if (ends.length === 2) ends = [];
  if (!refused) ends.push(end);
  refresh();
}

function clear() {
  ends = [];
  setMeasuring(measuring);
}

function add(view) {
  views.push(view);
  watch(view, { tap, point, aiming: () => measuring });
  for (const type of ["pointerleave", "blur"]) view.element.addEventListener(type, () => point(null));
}

const buttonKey = (event) => event.target.closest?.("button[data-key]")?.dataset.key;

// The card keeps its subject while its own buttons are pointed at.
function follow(event) {
  if (event.pointerType === "touch" || event.target.closest(".view")) return;
  if (card.contains(event.target)) light(buttonKey(event) ?? (card.dataset.shown || null));
  else pointAtKey(buttonKey(event));
}
document.addEventListener("pointerover", follow);
document.addEventListener("focusin", (event) => event.target.matches(":focus-visible") && follow(event));
document.documentElement.addEventListener("pointerleave", () => point(null));

document.addEventListener("click", (event) => {
  if (!buttonKey(event)) return;
  if (card.contains(event.target)) one("#clear").focus(); // the button that has the focus is about to go
  choose(buttonKey(event));
});
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") ends.length || chosen ? clear() : setMeasuring(false);
  if (event.key === "m" || event.key === "M") setMeasuring(!measuring);
});
one("#clear").addEventListener("click", clear);
one("#measure").addEventListener("click", () => setMeasuring(!measuring));
one("#tint")?.addEventListener("click", ({ target }) => {
  target.setAttribute("aria-pressed", !one("#photo").classList.toggle("plain"));
});
for (const button of all(".enlarge")) {
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", button.closest("section").classList.toggle("large"));
  });
}

if (ruler) add(photoView(one("#photo .view"), ruler, refreshMarks));
add(planView(one("#plan .view"), plan, refreshMarks));
add(drawingView(one("#graph .view"), refreshMarks));
const turntable = await modelView(one("#model .view"), model, ruler, refreshMarks);
if (turntable) {
  add(turntable);
  light(lit);
} else {
  html(one("#model .view"), "p", "This browser has no WebGL 2, which the model needs.");
}
