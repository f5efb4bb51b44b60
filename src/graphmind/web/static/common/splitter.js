import { h } from "./dom.js";

const KEY_STEP_PX = 32;

/** A handle at the left edge of a side panel, to widen or narrow it. @param {HTMLElement} panel */
export function splitter(panel) {
  const resize = (/** @type {number} */ width) => (panel.style.width = `${width}px`);
  const handle = h("div", { class: "splitter", role: "separator", "aria-orientation": "vertical", "aria-label": "Resize the panel", tabindex: 0 });
  handle.onpointerdown = (event) => {
    event.preventDefault();
    handle.setPointerCapture(event.pointerId);
  };
  handle.onpointermove = (event) => handle.hasPointerCapture(event.pointerId) && resize(panel.getBoundingClientRect().right - event.clientX);
  handle.onkeydown = (event) => {
    const by = { ArrowLeft: KEY_STEP_PX, ArrowRight: -KEY_STEP_PX }[event.key];
    if (by) resize(panel.offsetWidth + by);
  };
  return handle;
}
