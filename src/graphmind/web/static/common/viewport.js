import { h } from "./dom.js";
import { iconButton } from "./widgets.js";

/** @typedef {{left: number, top: number, right: number, bottom: number}} Box */

const DRAG_PX = 4;
const KEY_STEP_PX = 60;

/** A surface to pan and zoom, by pointer, wheel, buttons and keys. A point p is drawn at p * zoom + (x, y). */
export class Viewport {
  x = 0;
  y = 0;
  zoom = 1;
  /** Once the user has moved it, new data does not. */
  touched = false;

  /**
   * @param {string} label
   * @param {Element} content
   * @param {{draw: () => void, fit: () => void, resized: () => void}} owner
   */
  constructor(label, content, { draw, fit, resized }) {
    this.draw = draw;
    const refit = () => {
      this.touched = false;
      fit();
    };
    /** @type {Record<string, () => void>} */
    const keys = {
      ArrowLeft: () => this.#pan(KEY_STEP_PX, 0),
      ArrowRight: () => this.#pan(-KEY_STEP_PX, 0),
      ArrowUp: () => this.#pan(0, KEY_STEP_PX),
      ArrowDown: () => this.#pan(0, -KEY_STEP_PX),
      "+": () => this.#scale(1.3),
      "=": () => this.#scale(1.3),
      "-": () => this.#scale(1 / 1.3),
      0: refit,
    };
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    };
    const controls = h(
      "div",
      "zoom",
      iconButton("plus", "Zoom in", keys["+"]),
      iconButton("minus", "Zoom out", keys["-"]),
      iconButton("fit", "Fit to view", refit),
    );
    this.element = h(
      "div",
      { class: "viewport", tabindex: 0, role: "group", "aria-label": label, onkeydown },
      content,
      controls,
    );
    this.element.ondragstart = () => false;
    this.element.onpointerdown = (event) => event.button === 0 && this.#drag(event);
    this.element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    new ResizeObserver(() => this.width && (this.touched ? draw() : resized())).observe(this.element);
  }

  get width() {
    return this.element.clientWidth;
  }

  get height() {
    return this.element.clientHeight;
  }

  /** @param {Box} box @param {XY} margin @param {number} closest @param {number} farthest */
  fit(box, margin, closest, farthest = 0.01) {
    const across = (this.width - 2 * margin.x) / Math.max(1, box.right - box.left);
    const down = (this.height - 2 * margin.y) / Math.max(1, box.bottom - box.top);
    this.zoom = Math.max(farthest, Math.min(closest, across, down));
    this.x = (this.width - (box.left + box.right) * this.zoom) / 2;
    this.y = (this.height - (box.top + box.bottom) * this.zoom) / 2;
    this.draw();
  }

  /** Pans no more than it takes to show the box. @param {Box} box */
  reveal(box, margin = 16) {
    this.x = Math.max(margin - box.left * this.zoom, Math.min(this.x, this.width - margin - box.right * this.zoom));
    this.y = Math.max(margin - box.top * this.zoom, Math.min(this.y, this.height - margin - box.bottom * this.zoom));
    this.draw();
  }

  /** @param {number} dx @param {number} dy */
  #pan(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.touched = true;
    this.draw();
  }

  /** @param {number} factor */
  #scale(factor, x = this.width / 2, y = this.height / 2) {
    const change = Math.min(8, Math.max(0.01, this.zoom * factor)) / this.zoom;
    this.zoom *= change;
    this.#pan((x - this.x) * (1 - change), (y - this.y) * (1 - change));
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    event.preventDefault();
    const { left, top } = this.element.getBoundingClientRect();
    // A pinch comes as a wheel with Ctrl, in small steps; some mice count in lines.
    const speed = event.deltaMode ? 0.05 : event.ctrlKey ? 0.01 : 0.002;
    this.#scale(Math.exp(-event.deltaY * speed), event.clientX - left, event.clientY - top);
  }

  /** @param {PointerEvent} last */
  #drag(last) {
    const { element } = this;
    element.onpointermove = (event) => {
      const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (!event.buttons) element.onpointermove = null;
      else if (element.hasPointerCapture(event.pointerId) || Math.hypot(dx, dy) > DRAG_PX) {
        // Capturing also keeps the end of a drag from being a click on a node.
        element.setPointerCapture(event.pointerId);
        this.#pan(dx, dy);
        last = event;
      }
    };
  }
}
