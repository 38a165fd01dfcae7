// Turns the mouse, fingers and keys on a view into taps, pointing, drags and zooms. Places are in client pixels.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOMS = { "+": 1.25, "=": 1.25, "-": 0.8 };
const SLOP = 6; // pixels that a tap may wander

const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
const midway = (a, b) => ({ x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 });
const within = (value, low, high) => Math.min(Math.max(value, low), high);
const placeOf = (event) => ({ x: event.clientX, y: event.clientY });

function middleOf(element) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return { x: left + width / 2, y: top + height / 2 };
}

function watchPointers(view, { tap, point }) {
  const { element } = view;
  const held = new Map();
  let tapping = false;
  element.addEventListener("pointerdown", (event) => {
    if (event.button) return; // a menu would swallow its release
    element.setPointerCapture(event.pointerId);
    held.set(event.pointerId, placeOf(event));
    tapping = held.size === 1;
  });
  element.addEventListener("pointermove", (event) => {
    const [before, now] = [held.get(event.pointerId), placeOf(event)];
    if (!before) return point(view, now);
    if (tapping && apart(before, now) < SLOP) return;
    tapping = false;
    held.set(event.pointerId, now);
    const other = [...held.values()].find((place) => place !== now);
    if (other) {
      view.slide((now.x - before.x) / 2, (now.y - before.y) / 2);
      view.zoom((apart(now, other) + 1) / (apart(before, other) + 1), midway(now, other));
    } else {
      (event.shiftKey || !view.turn ? view.slide : view.turn)(now.x - before.x, now.y - before.y);
    }
  });
  element.addEventListener("pointerup", (event) => {
    if (held.delete(event.pointerId) && tapping) tap(view, placeOf(event));
  });
  element.addEventListener("pointercancel", (event) => held.delete(event.pointerId));
  // One finger may scroll the page; two must not.
  element.addEventListener("touchmove", (event) => {
    if (event.touches.length > 1 && event.cancelable) event.preventDefault();
  }, { passive: false });
  element.addEventListener("wheel", (event) => {
    if (document.activeElement !== element && !event.ctrlKey) return; // the page is being scrolled
    event.preventDefault();
    view.zoom(Math.exp(-event.deltaY / 400), placeOf(event));
  }, { passive: false });
}

/** Arrows move a pointer, or turn a view that can turn, unless `aiming()`. */
function watchKeys(view, { tap, point, aiming }) {
  const { element } = view;
  let offset = { x: 0, y: 0 }; // of the pointer, from the view's middle
  element.addEventListener("keydown", (event) => {
    const [step, enters] = [ARROWS[event.key], event.key === "Enter" || event.key === " "];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (!step && !enters && !ZOOMS[event.key] && event.key !== "Home") return;
    event.preventDefault();
    if (step && view.turn && !aiming()) return view.turn(16 * step[0], 16 * step[1]);
    if (step) {
      const [x, y] = step.map((sign) => sign * (event.shiftKey ? 1 : 12));
      const [across, down] = [element.clientWidth / 2 - 4, element.clientHeight / 2 - 4];
      const moved = { x: within(offset.x + x, -across, across), y: within(offset.y + y, -down, down) };
      view.slide(moved.x - offset.x - x, moved.y - offset.y - y);
      offset = moved;
    }
    const middle = middleOf(element);
    const place = { x: middle.x + offset.x, y: middle.y + offset.y, byKeys: true };
    if (event.key === "Home") view.reset();
    else if (ZOOMS[event.key]) view.zoom(ZOOMS[event.key], place);
    else (enters ? tap : point)(view, place);
  });
}

function watch(view, handlers) {
  const press = (name, act) => view.element.parentNode.querySelector(name).addEventListener("click", act);
  watchPointers(view, handlers);
  watchKeys(view, handlers);
  press(".closer", () => view.zoom(1.4, middleOf(view.element)));
  press(".further", () => view.zoom(1 / 1.4, middleOf(view.element)));
  press(".reset", view.reset);
}

