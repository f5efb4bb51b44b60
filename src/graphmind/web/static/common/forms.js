// Making changes. Whatever goes wrong, the server's reason is shown and the typed text stays.

import { h } from "./dom.js";
import { update } from "./update.js";
import { icon } from "./icons.js";
import { poll } from "./server.js";
import { button, reasonOf, toast } from "./widgets.js";

/** A change made with one click. @param {() => Promise<unknown>} change */
export async function attempt(change) {
  try {
    await change();
  } catch (error) {
    toast(reasonOf(error), true);
  }
  await poll();
}

const SAME_SPOT_PX = 6;
let lastClick = { x: 0, y: 0, time: -Infinity };

/**
 * A click listener that ignores the second half of a double click, which would hit whatever has moved under the pointer.
 * @param {() => unknown} act @param {number} slowestMs How slow a double click may be.
 */
export const singleClick =
  (act, slowestMs = 1500) =>
  (/** @type {MouseEvent} */ { x, y, detail, timeStamp }) => {
    const sameSpot = Math.hypot(x - lastClick.x, y - lastClick.y) < SAME_SPOT_PX;
    // A key makes a click with no count.
    if (detail > 0 && sameSpot && timeStamp - lastClick.time < slowestMs) return;
    lastClick = { x, y, time: timeStamp };
    act();
  };

/** @param {string} look @param {() => Promise<unknown>} save @param {Child[]} content */
export function form(look, save, ...content) {
  const problem = h("p", { class: "problem", role: "alert" });
  let saving = false;
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (saving) return;
    saving = true;
    try {
      await save();
      update(problem);
      poll();
    } catch (error) {
      update(problem, reasonOf(error));
    }
    saving = false;
  };
  return h("form", { class: look, onsubmit }, content, problem);
}

/** @param {string} label */
export const submitButton = (label, look = "primary") => h("button", `button ${look}`, label);

/** A growing box for a sentence or two: Enter saves, Shift+Enter breaks the line. @param {string} label */
export function sentenceBox(label, text = "") {
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.form?.requestSubmit();
  };
  const box = h("textarea", { rows: 1, required: true, placeholder: label, "aria-label": label, onkeydown }, text);
  return box;
}

/** @param {string} title @param {Child[]} content */
export function openDialog(title, ...content) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", "", title), content);
  dialog.onclose = () => dialog.remove();
  document.body.appendChild(dialog).showModal();
  return dialog;
}

/** A dialog that is only read. @param {string} title @param {Child[]} content */
export function infoDialog(title, ...content) {
  const close = button("Close", () => dialog.close());
  const dialog = openDialog(title, content, h("div", "actions", close));
  return dialog;
}

/** @param {string} title @param {Child} fields @param {HTMLElement} submit @param {() => Promise<unknown>} save */
export function formDialog(title, fields, submit, save) {
  const actions = h(
    "div",
    "actions",
    button("Cancel", () => dialog.close()),
    submit,
  );
  const dialog = openDialog(
    title,
    form("fields", () => save().then(() => dialog.close()), fields, actions),
  );
}

/** @param {string} label @param {Child} control */
export const field = (label, control) => h("label", "field", h("span", "", label), control);

/** Stands in for the controls that a read-only server hides. */
export const lockedHint = () =>
  h("p", "locked", icon("lock"), h("span", "", "This server was started with ", h("code", "", "--read-only"), "."));
