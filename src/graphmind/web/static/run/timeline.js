// A run's executions as a tree with time bars. Only the rows in view exist, so a run may be of any length.

import { classes, h } from "../common/dom.js";
import { update } from "../common/update.js";
import { bounded, compact, duration } from "../common/format.js";
import { icon } from "../common/icons.js";
import { kindIcon } from "../common/widgets.js";
import { tone } from "./executions.js";

/** @typedef {{selected?: Execution, paused?: string[], tags?: Map<string | null, string>}} Marks */

const ROW_PX = 26;
const SPARE_ROWS = 8;
const DEEPEST_INDENT = 10;
let timelines = 0;

/** @param {(execution: Execution, byKey: boolean) => void} select */
export function timelineView(select) {
  const idPrefix = `timeline-${timelines++}`;
  const rowsElement = h("div", "timeline-rows");
  const scroller = h(
    "div",
    { class: "timeline-scroll", role: "tree", "aria-label": "Executions", tabindex: 0, onscroll: draw, onkeydown },
    rowsElement,
  );
  const axis = h("span", "axis");
  const head = h(
    "div",
    "timeline-head",
    h("span", "", "Execution"),
    h("span", "figure", "Tokens"),
    h("span", "figure", "Time"),
    axis,
  );
  /** @type {Set<string>} */
  const folded = new Set();
  /** @type {Execution[]} */
  let executions = [];
  let rows = executions;
  /** @type {Marks} */
  let marks = {};
  let [filter, span] = ["", 1];
  /** A row to scroll to, as soon as the list has a size. @type {Execution | undefined} */
  let target;
  let selectionInView = false;
  new ResizeObserver(() => {
    if (selectionInView) target = marks.selected;
    draw();
  }).observe(scroller);

  /** Makes a change to the rows, and scrolls so that the selected or the first row in view stays where it is.
   * @param {() => void} change */
  function keepingPlace(change) {
    const { scrollTop } = scroller;
    const anchor = selectionInView ? marks.selected : rows[Math.ceil(scrollTop / ROW_PX)];
    const place = () => rows.findIndex(({ id }) => id === anchor?.id);
    const before = place();
    change();
    if (before >= 0 && place() >= 0 && place() !== before) scroller.scrollTop = scrollTop + (place() - before) * ROW_PX;
    draw();
  }

  function listRows() {
    let foldedAt = Infinity;
    rows = executions.filter((execution) => {
      if (filter) return `${execution.node.nodeId} ${execution.subject}`.toLowerCase().includes(filter);
      if (execution.depth > foldedAt) return false;
      foldedAt = folded.has(execution.id) ? execution.depth : Infinity;
      return true;
    });
    rowsElement.style.height = `${rows.length * ROW_PX}px`;
  }

  function draw() {
    const height = scroller.clientHeight;
    if (target && height) {
      const top = rows.indexOf(target) * ROW_PX;
      const nearest = Math.min(top, Math.max(scroller.scrollTop, top + ROW_PX - height));
      if (top >= 0) scroller.scrollTop = Math.abs(nearest - scroller.scrollTop) > ROW_PX ? top - height / 2 : nearest;
      target = undefined;
    }
    const selectedTop = marks.selected ? rows.indexOf(marks.selected) * ROW_PX : -ROW_PX;
    selectionInView = selectedTop + ROW_PX > scroller.scrollTop && selectedTop < scroller.scrollTop + height;
    const first = Math.max(0, Math.floor(scroller.scrollTop / ROW_PX) - SPARE_ROWS);
    const inView = rows.slice(first, first + Math.ceil(height / ROW_PX) + 2 * SPARE_ROWS);
    const none =
      !rows.length && h("p", "timeline-empty", filter ? "No execution has that name." : "Nothing has run yet.");
    update(
      rowsElement,
      none,
      inView.map((execution, place) => row(execution, first + place)),
    );
    scroller.setAttribute("aria-activedescendant", marks.selected ? `${idPrefix}-${rows.indexOf(marks.selected)}` : "");
  }

  /** @param {Execution} execution @param {number} place */
  function row(execution, place) {
    const paused = marks.paused?.includes(execution.id);
    const look = paused ? "paused" : tone(execution.status, execution.failureArose);
    const foldable = execution.hasChildren && !filter;
    const tag = marks.tags?.get(execution.id);
    const onclick = (/** @type {Event} */ event) => {
      event.stopPropagation();
      fold(execution, !folded.has(execution.id));
    };
    const name = h(
      "span",
      { class: "row-name", style: { "--depth": filter ? 0 : Math.min(execution.depth, DEEPEST_INDENT) } },
      h("span", foldable ? { class: "twisty", onclick } : "twisty", foldable && icon("right")),
      kindIcon(execution.node.kind),
      h("span", { class: "clip", title: execution.node.nodeId }, execution.node.name),
      look !== "ok" && icon(look === "passed" ? "error" : look),
      execution.injected && h("span", "tag injected", "injected"),
      !!execution.attempt && h("span", "tag plain", `attempt ${execution.attempt}`),
      execution.releasedUndecided && h("span", "tag", "released undecided"),
      tag && h("span", "tag", tag),
      execution.subject && h("span", { class: "subject clip muted", title: execution.subject }, execution.subject),
    );
    const extent = {
      "--start": execution.start / span,
      "--length": execution.length / span,
      "--paused-part": execution.paused / (execution.length || 1),
    };
    const title = `From ${duration(execution.start)}${execution.paused ? `, paused for ${duration(execution.paused)}` : ""}`;
    const properties = {
      key: execution.id,
      class: classes("row", `is-${look}`, tag && "tagged"),
      id: `${idPrefix}-${place}`,
      role: "treeitem",
      "aria-label": `${execution.node.nodeId}, ${paused ? "paused" : execution.status}`,
      "aria-level": execution.depth + 1,
      "aria-selected": execution === marks.selected,
      "aria-expanded": foldable ? !folded.has(execution.id) : null,
      style: { top: `${place * ROW_PX}px`, height: `${ROW_PX}px` },
      onclick: () => select(execution, false),
    };
    const time = h(
      "span",
      "figure",
      paused ? "paused" : bounded(Math.max(0, execution.length - execution.paused), execution.atLeast),
    );
    const bar = h(
      "span",
      { class: "track", title },
      h("span", { class: "bar", "data-kind": execution.node.kind, style: extent }),
    );
    return h(
      "div",
      properties,
      name,
      h("span", "figure", execution.tokens > 0 && compact(execution.tokens)),
      time,
      bar,
    );
  }

  /** @param {Execution} execution @param {boolean} shut */
  function fold(execution, shut) {
    folded[shut ? "add" : "delete"](execution.id);
    listRows();
    draw();
  }

  /** @param {number} by */
  function move(by) {
    const from = marks.selected ? rows.indexOf(marks.selected) : -1;
    if (rows.length) select(rows[Math.max(0, Math.min(rows.length - 1, from + by))], true);
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const page = Math.floor(scroller.clientHeight / ROW_PX);
    const by = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: rows.length, Home: -rows.length }[
      event.key
    ];
    const execution = marks.selected;
    if (event.altKey || event.metaKey) return;
    if (by) move(by);
    else if (execution && event.key === "ArrowRight") fold(execution, false);
    else if (execution && event.key === "ArrowLeft" && execution.hasChildren && !folded.has(execution.id))
      fold(execution, true);
    else if (execution?.parent && event.key === "ArrowLeft") select(execution.parent, true);
    else return;
    event.preventDefault();
  }

  return {
    element: h("div", "timeline", head, scroller),
    move,
    /**
     * @param {Execution[]} latest
     * @param {Marks} latestMarks
     * @param {Execution} [reveal] Shown at first, if nothing is selected.
     */
    show(latest, latestMarks, reveal) {
      if (latestMarks.selected?.id !== marks.selected?.id || !executions.length)
        target = latestMarks.selected ?? reveal;
      for (let above = target?.parent; above; above = above.parent) folded.delete(above.id);
      span = latest.reduce((end, execution) => Math.max(end, execution.start + execution.length), 0) || 1;
      update(
        axis,
        [0, span / 2, span].map((ms) => h("span", "", ms ? duration(ms) : "0")),
      );
      keepingPlace(() => {
        [executions, marks] = [latest, latestMarks];
        listRows();
      });
    },
    /** @param {string} text */
    filter(text) {
      filter = text.toLowerCase();
      target = marks.selected;
      listRows();
      draw();
    },
  };
}
