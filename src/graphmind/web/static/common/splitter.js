import { h } from "./dom.js";

const KEY_STEP_PX = 32;

/** A handle that moves one edge of a panel. @param {HTMLElement} panel @param {"left" | "bottom"} edge */
export function splitter(panel, edge) {
  const upright = edge === "left";
  const orientation = upright ? "vertical" : "horizontal";
  const handle = h("div", {
    class: "splitter",
    role: "separator",
    "aria-orientation": orientation,
    "aria-label": "Resize",
    tabindex: 0,
  });

  /** @param {number} place */
  function moveEdge(place) {
    const { right, top } = panel.getBoundingClientRect();
    panel.style[upright ? "width" : "height"] = `${upright ? right - place : place - top}px`;
  }

  handle.onpointerdown = (event) => {
    event.preventDefault();
    handle.setPointerCapture(event.pointerId);
  };
  handle.onpointermove = (event) => {
    if (handle.hasPointerCapture(event.pointerId)) moveEdge(upright ? event.clientX : event.clientY);
  };
  handle.onkeydown = (event) => {
    const by = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (by) moveEdge(panel.getBoundingClientRect()[edge] + by * KEY_STEP_PX);
  };
  return handle;
}
