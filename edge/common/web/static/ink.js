// Draws a signature while it is written. The pad's size is unknown, so the view adapts to the ink:
// it is constant while the ink fits, and otherwise pans and zooms out by the minimum needed.
//
// A point is [xMm, yMm]. A view is {scale, offset}, and maps a point to point * scale + offset,
// in CSS pixels.

const MIN_VIEW_SIZE_MM = [90, 26]; // limits the magnification of the first points
const FIRST_POINT_POSITION = [0.22, 0.55]; // fractions of the canvas's width and height
const CENTRE_POSITION = [0.5, 0.5];
const MARGIN_FRACTION = 0.08; // of the canvas's shorter side
const LINE_WIDTH_MM = 0.4;
const MIN_LINE_WIDTH_PX = 1.5;
const ANIMATION_TIME_CONSTANT_MS = 70;
const CONVERGENCE_TOLERANCE_PX = 0.5;

/** Set the size of the canvas in CSS; its `color` is the ink's. No frame is drawn while idle. */
export class InkCanvas {
  #canvas;
  #strokes = []; // arrays of points
  #bounds = null; // {min, max}, the corners of the ink's bounding box
  #view = null;
  #targetView = null; // at the end of the animation
  #fixedView; // if set, it replaces #view
  #frameRequestId = 0;
  #lastFrameTimeMs = 0;

  /** With `pxPerMm` the view is fixed, so that the ink stays under a pointer. */
  constructor(canvas, pxPerMm = null) {
    this.#canvas = canvas;
    this.#fixedView = pxPerMm ? { scale: pxPerMm, offset: [0, 0] } : null;
    new ResizeObserver(() => this.centre()).observe(canvas);
  }

  get empty() {
    return this.#bounds === null;
  }

  /** Append `points`, each [xMm, yMm, startsStroke]. The y axis points down. */
  add(points) {
    for (const [xMm, yMm, startsStroke] of points) {
      const point = [xMm, yMm];
      if (startsStroke || this.empty) this.#strokes.push([]);
      this.#strokes.at(-1).push(point);
      this.#extendBounds(point);
    }
    this.#scheduleRedraw();
  }

  /** Centre the ink without animation, as for a complete signature. */
  centre() {
    this.#targetView = null;
    if (!this.empty && this.#canvas.clientWidth) {
      const { min, max } = this.#bounds;
      const centrePoint = min.map((value, axis) => (value + max[axis]) / 2);
      this.#targetView = this.#fitView(centrePoint, CENTRE_POSITION);
    }
    this.#view = this.#targetView;
    this.#scheduleRedraw();
  }

  /** Erase the pixels immediately, because a hidden page gets no animation frame. */
  clear() {
    this.#strokes = [];
    this.#bounds = null;
    this.#view = null;
    this.#targetView = null;
    this.#canvas.getContext("2d").reset();
  }

  get #sizePx() {
    return [this.#canvas.clientWidth, this.#canvas.clientHeight];
  }

  #extendBounds(point) {
    this.#bounds ??= { min: [...point], max: [...point] };
    const { min, max } = this.#bounds;
    point.forEach((value, axis) => {
      min[axis] = Math.min(min[axis], value);
      max[axis] = Math.max(max[axis], value);
    });
  }

  /** Return the view that contains all the ink and puts `point` closest to `position`. */
  #fitView(point, position) {
    const sizePx = this.#sizePx;
    const { min, max } = this.#bounds;
    const marginPx = MARGIN_FRACTION * Math.min(...sizePx);
    const axisScales = sizePx.map((lengthPx, axis) => {
      const extentMm = Math.max(max[axis] - min[axis], MIN_VIEW_SIZE_MM[axis]);
      return (lengthPx - 2 * marginPx) / extentMm;
    });
    const scale = Math.min(...axisScales);
    const offset = sizePx.map((lengthPx, axis) => {
      const preferredOffset = position[axis] * lengthPx - point[axis] * scale;
      const minOffset = marginPx - min[axis] * scale;
      const maxOffset = lengthPx - marginPx - max[axis] * scale;
      return Math.min(Math.max(preferredOffset, minOffset), maxOffset);
    });
    return { scale, offset };
  }

  #scheduleRedraw() {
    this.#frameRequestId ||= requestAnimationFrame((timeMs) => this.#renderFrame(timeMs));
  }

  #renderFrame(timeMs) {
    this.#frameRequestId = 0;
    if (this.empty || !this.#canvas.clientWidth) return;
    const elapsedMs = Math.min(timeMs - this.#lastFrameTimeMs, ANIMATION_TIME_CONSTANT_MS);
    const hasConverged = this.#fixedView !== null || this.#animateView(elapsedMs);
    this.#lastFrameTimeMs = timeMs;
    this.#drawStrokes();
    if (!hasConverged) this.#scheduleRedraw();
  }

  /** Fit the target view to the ink, moving the first point as little as possible. */
  #updateTargetView() {
    const firstPoint = this.#strokes[0][0];
    let position = FIRST_POINT_POSITION;
    if (this.#targetView) {
      const firstPointPx = transformPoint(this.#targetView, firstPoint);
      position = this.#sizePx.map((lengthPx, axis) => firstPointPx[axis] / lengthPx);
    }
    this.#targetView = this.#fitView(firstPoint, position);
  }

  /** Move the view exponentially towards the target view, and return whether it has converged. */
  #animateView(elapsedMs) {
    this.#updateTargetView();
    const targetView = this.#targetView;
    const view = this.#view ?? targetView;
    const hasConverged = Object.values(this.#bounds).every((corner) => {
      const currentPx = transformPoint(view, corner);
      return transformPoint(targetView, corner).every(
        (targetPx, axis) => Math.abs(targetPx - currentPx[axis]) < CONVERGENCE_TOLERANCE_PX,
      );
    });
    const fraction = hasConverged ? 1 : 1 - Math.exp(-elapsedMs / ANIMATION_TIME_CONSTANT_MS);
    const interpolateValue = (start, end) => start + (end - start) * fraction;
    this.#view = {
      scale: interpolateValue(view.scale, targetView.scale),
      offset: view.offset.map((value, axis) => interpolateValue(value, targetView.offset[axis])),
    };
    return hasConverged;
  }

  #drawStrokes() {
    const canvas = this.#canvas;
    const [width, height] = this.#sizePx.map((lengthPx) => Math.round(lengthPx * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) {
      canvas.width = width;
      canvas.height = height;
    }
    const { scale, offset } = this.#fixedView ?? this.#view;
    const colour = getComputedStyle(canvas).color;
    const context = canvas.getContext("2d");
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.transform(scale, 0, 0, scale, ...offset);
    context.strokeStyle = colour;
    context.fillStyle = colour;
    context.lineWidth = Math.max(LINE_WIDTH_MM, MIN_LINE_WIDTH_PX / scale);
    context.lineCap = "round";
    context.lineJoin = "round";
    for (const stroke of this.#strokes) drawStroke(context, stroke);
  }
}

function transformPoint({ scale, offset }, point) {
  return point.map((value, axis) => value * scale + offset[axis]);
}

/** Draw quadratic curves between the midpoints of the segments, which smooths the corners. */
function drawStroke(context, stroke) {
  context.beginPath();
  context.arc(...stroke[0], context.lineWidth / 2, 0, 2 * Math.PI); // A single point has no path.
  context.fill();
  context.beginPath();
  context.moveTo(...stroke[0]);
  for (let index = 1; index < stroke.length - 1; index++) {
    const [x, y] = stroke[index];
    const [nextX, nextY] = stroke[index + 1];
    context.quadraticCurveTo(x, y, (x + nextX) / 2, (y + nextY) / 2);
  }
  context.lineTo(...stroke.at(-1));
  context.stroke();
}
