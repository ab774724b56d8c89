// Records the raw pointer events of a pen, a finger or a mouse. pointer.py converts them to a signature.

import { InkCanvas } from "/shared/ink.js";

const PX_PER_MM = 6; // Affects only the width of the drawn line.
const MAX_POINT_COUNT = 50000;

export class PointerRecorder {
  #canvas;
  #ink;
  #onChange;
  #strokes = []; // Each stroke is a list of [t_ms, x_px, y_px, pressure].
  #pointerType = null; // All strokes of a signature have the same type.
  #activePointer = null; // {id, canvasBounds}, while a stroke is being drawn.
  #pointCount = 0;

  constructor(canvas, onChange) {
    this.#canvas = canvas;
    this.#ink = new InkCanvas(canvas, PX_PER_MM);
    this.#onChange = onChange;
    canvas.onpointerdown = (event) => this.#startStroke(event);
    canvas.onpointermove = (event) => this.#extendStroke(event);
    canvas.onpointerup = (event) => this.#finishStroke(event);
    canvas.onpointercancel = (event) => {
      if (this.#isActivePointer(event)) this.clear();
    };
    canvas.oncontextmenu = (event) => event.preventDefault(); // A stationary pen would open the menu.
  }

  get isEmpty() {
    return !this.#strokes.length;
  }

  /** The JSON form of `PointerSource` in pointer.py. */
  get source() {
    return { type: "pointer", pointer_type: this.#pointerType, strokes: this.#strokes };
  }

  clear() {
    this.#strokes = [];
    this.#pointerType = null;
    this.#activePointer = null;
    this.#pointCount = 0;
    this.#ink.clear();
    this.#onChange();
  }

  #isActivePointer(event) {
    return event.pointerId === this.#activePointer?.id;
  }

  #startStroke(event) {
    const pointerType = ["pen", "touch"].includes(event.pointerType) ? event.pointerType : "mouse";
    if (pointerType === "pen" && this.#pointerType === "touch") this.clear(); // Palm rejection.
    const isOtherType = this.#pointerType !== null && this.#pointerType !== pointerType;
    if (event.button !== 0 || this.#activePointer || isOtherType) return;
    if (this.#pointCount > MAX_POINT_COUNT) return;
    event.preventDefault();
    this.#canvas.setPointerCapture(event.pointerId);
    this.#pointerType = pointerType;
    this.#activePointer = { id: event.pointerId, canvasBounds: this.#canvas.getBoundingClientRect() };
    this.#strokes.push([]);
    this.#addPoint(event, event.pressure);
    this.#onChange();
  }

  #extendStroke(event) {
    if (!this.#isActivePointer(event)) return;
    const coalescedEvents = event.getCoalescedEvents?.() ?? [];
    const moveEvents = coalescedEvents.length ? coalescedEvents : [event];
    for (const moveEvent of moveEvents) this.#addPoint(moveEvent, moveEvent.pressure);
  }

  #finishStroke(event) {
    if (!this.#isActivePointer(event)) return;
    const lastPressure = this.#strokes.at(-1).at(-1)[3]; // A pointerup event always has pressure 0.
    this.#addPoint(event, lastPressure);
    this.#activePointer = null;
  }

  /** One point beyond MAX_POINT_COUNT is recorded, so that the server rejects the signature. */
  #addPoint({ timeStamp, clientX, clientY }, pressure) {
    if (this.#pointCount > MAX_POINT_COUNT) return;
    this.#pointCount++;
    const x = clientX - this.#activePointer.canvasBounds.left;
    const y = clientY - this.#activePointer.canvasBounds.top;
    const stroke = this.#strokes.at(-1);
    stroke.push([timeStamp, x, y, pressure]);
    this.#ink.add([[x / PX_PER_MM, y / PX_PER_MM, stroke.length === 1]]);
  }
}
