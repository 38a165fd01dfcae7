// The photo, the plan and the graph as views: each zooms and slides, and says what lies under a place.

const LEAST_LETTERS = 11; // pixels
const SNAP = 7; // pixels

function drawingView(element, changed) {
  const drawing = element.querySelector("svg");
  const { x, y, width, height } = drawing.viewBox.baseVal;
  const whole = { x: x + width / 2, y: y + height / 2, zoom: 1 };
  let shown = whole;
  const unit = () => 1 / (drawing.getScreenCTM()?.a || 1);
  const onDrawing = (place) => new DOMPoint(place.x, place.y).matrixTransform(drawing.getScreenCTM().inverse());

  function show({ x, y, zoom }) {
    const [across, down] = [width / zoom, height / zoom];
    const [slackX, slackY] = [(width - across) / 2, (height - down) / 2];
    shown = { x: within(x, whole.x - slackX, whole.x + slackX), y: within(y, whole.y - slackY, whole.y + slackY), zoom };
    drawing.setAttribute("viewBox", [shown.x - across / 2, shown.y - down / 2, across, down].join(" "));
    element.classList.toggle("zoomed", zoom > 1);
    changed();
  }

  element.style.setProperty("--shape", width / height);
  element.style.setProperty("--width", width);
  new ResizeObserver(() => show(shown)).observe(element);
  return {
    element,
    unit,
    onDrawing,
    onScreen: (place) => new DOMPoint(place.x, place.y).matrixTransform(drawing.getScreenCTM()),
    keyAt: (place) => document.elementFromPoint(place.x, place.y)?.closest("[data-key]")?.dataset.key,
    reset: () => show(whole),
    slide: (right, down) => show({ ...shown, x: shown.x - right * unit(), y: shown.y - down * unit() }),
    zoom(factor, place) {
      const [zoom, fixed] = [within(shown.zoom * factor, 1, 12), onDrawing(place)];
      const drawnIn = (axis) => fixed[axis] + ((shown[axis] - fixed[axis]) * shown.zoom) / zoom;
      show({ x: drawnIn("x"), y: drawnIn("y"), zoom });
    },
  };
}

function photoView(element, ruler, changed) {
  const view = drawingView(element, changed);
  const upright = element.querySelector("#pixels").transform.baseVal[0].matrix;
  return {
    ...view,
    givesWholes: true,
    endAt(place) {
      const surface = document.elementsFromPoint(place.x, place.y).find((path) => path.parentNode.id === "surfaces");
      if (!surface) return null;
      const inPhoto = view.onDrawing(place);
      const point = pointUnder(ruler, surface.dataset.key, inPhoto.matrixTransform(upright.inverse()));
      return { point, inPhoto, unknown: !isKnown(ruler, point) };
    },
    placeOf: (end) => end.inPhoto && view.onScreen(end.inPhoto),
  };
}

/** Keeps words legible at any zoom. Of two that then collide, the later waits for a closer look. */
function fitLabels(labels, unit) {
  const sizes = labels.map(([label, least]) => {
    const size = Math.max(least, LEAST_LETTERS * unit);
    label.setAttribute("font-size", size);
    label.setAttribute("y", 0.35 * size);
    return size;
  });
  const taken = [];
  labels.forEach(([label], n) => {
    const { a, b, e, f } = [...label.transform.baseVal].reduce((sum, step) => sum.multiply(step.matrix), new DOMMatrix());
    const [length, radius] = [label.getComputedTextLength() - 0.4 * sizes[n], 0.42 * sizes[n]];
    const count = Math.max(1, Math.ceil(length / radius));
    const discs = Array.from({ length: count + 1 }, (_, step) => (step / count - 0.5) * length)
      .map((along) => ({ x: e + a * along, y: f + b * along, radius }));
    const collides = discs.some((disc) => taken.some((other) => apart(disc, other) < radius + other.radius));
    if (!label.classList.toggle("crowded", collides)) taken.push(...discs);
  });
}

function nearestOn([start, end], point) {
  const run = plus(end, start, -1);
  return plus(start, run, within(dot(plus(point, start, -1), run) / (dot(run, run) || 1), 0, 1));
}

/** `walls` are pairs of points on the floor. An end snaps to their corners, or else to them. */
function planView(element, { scale, floor, walls }, changed) {
  const labels = [...element.querySelectorAll("text")].map((label) => [label, Number(label.getAttribute("font-size"))]);
  element.querySelector("svg").append(...labels.map(([label]) => label)); // above what lights up
  const view = drawingView(element, () => {
    fitLabels(labels, view.unit());
    changed();
  });
  return {
    ...view,
    isLevel: true,
    endAt(place) {
      const { x, y } = view.onDrawing(place);
      const point = [x / scale, floor, y / scale];
      const miss = (other) => Math.hypot(...plus(other, point, -1));
      const snapped = (points) =>
        points.filter((other) => miss(other) * scale < SNAP * view.unit()).sort((a, b) => miss(a) - miss(b))[0];
      return { point: snapped(walls.flat()) ?? snapped(walls.map((wall) => nearestOn(wall, point))) ?? point };
    },
    placeOf: ({ point }) => view.onScreen({ x: point[0] * scale, y: point[2] * scale }),
  };
}

