// What is drawn over a view, at one size whatever its zoom: a distance, a name, and the keyboard's pointer.

function svg(parent, tag, attributes = {}) {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** Words on a rounded tag above a place, which stays within the view. */
function drawTag(marks, words, { x, y }, kind) {
  const tag = svg(marks, "g", { class: kind });
  const [box, text] = [svg(tag, "rect", { y: -12, height: 24, rx: 12 }), svg(tag, "text")];
  text.textContent = words;
  const half = text.getComputedTextLength() / 2 + 10;
  const { left, top, right, bottom } = marks.parentNode.getBoundingClientRect();
  const centre = [within(x, left + half + 4, right - half - 4), within(y - 26, top + 16, bottom - 16)];
  box.setAttribute("x", -half);
  box.setAttribute("width", 2 * half);
  tag.setAttribute("transform", `translate(${centre})`);
}

/** `ends` are those of a distance, `length` its label, and `name` that of what lies under `pointer`. */
function drawMarks(view, { ends, length, pointer, name }) {
  const marks = view.element.querySelector(".marks");
  const { left, top, width, height } = view.element.getBoundingClientRect();
  marks.replaceChildren();
  if (!width) return;
  marks.setAttribute("viewBox", [left, top, width, height].join(" "));
  const places = ends.map((end) => view.placeOf?.(end)).filter(Boolean);
  const [a, b] = places;
  for (const kind of b ? ["halo", "span"] : []) svg(marks, "line", { class: kind, x1: a.x, y1: a.y, x2: b.x, y2: b.y });
  for (const { x, y } of places) svg(marks, "circle", { class: "end", cx: x, cy: y, r: 4.5 });
  if (b) drawTag(marks, length, midway(a, b), "length");
  if (pointer?.byKeys) svg(marks, "circle", { class: "pointer", cx: pointer.x, cy: pointer.y, r: 9 });
  if (pointer && name) drawTag(marks, name, pointer, "name");
}

