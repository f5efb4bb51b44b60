// JSON that folds. Only what is unfolded is built, so size does not matter.

import { h } from "../common/dom.js";
import { clipped, counted } from "../common/format.js";
import { isNested } from "../common/json.js";
import { moreButton } from "../common/widgets.js";
import { longText } from "./text.js";

const PAGE = 100;
const ROWS_UNFOLDED = 60;

/** @param {unknown} value */
export function jsonTree(value) {
  const filled = isNested(value) && Object.keys(value).length > 0;
  return h("div", "json", filled ? members(value, { rows: ROWS_UNFOLDED }) : leaf(value));
}

/** @param {Record<string, unknown>} value @param {{rows: number}} budget @returns {HTMLElement[]} */
function members(value, budget, keys = Object.keys(value), from = 0) {
  const page = keys.slice(from, from + PAGE);
  budget.rows -= page.length;
  const rows = page.map((key) => member(key, value[key], Array.isArray(value), budget));
  const left = keys.length - from - page.length;
  const more = moreButton(left, () => more.replaceWith(...members(value, { rows: 0 }, keys, from + PAGE)));
  return left ? [...rows, more] : rows;
}

/** @param {string} key @param {unknown} value @param {boolean} inArray @param {{rows: number}} budget */
function member(key, value, inArray, budget) {
  const label = h("span", inArray ? "json-index" : "json-key", clipped(key, 500));
  const keys = isNested(value) ? Object.keys(value) : [];
  if (!isNested(value) || !keys.length) return h("div", "json-row", label, leaf(value));
  const gist = Array.isArray(value)
    ? `[${counted(keys.length, "item")}]`
    : `{${clipped(keys.slice(0, 9).join(", "), 60)}}`;
  const body = h("div", "json-members");
  const details = h("details", "", h("summary", "", label, h("span", "json-gist", gist)), body);
  details.open = keys.length <= budget.rows;
  if (details.open) body.append(...members(value, budget, keys));
  else
    details.addEventListener("toggle", () => body.append(...members(value, { rows: ROWS_UNFOLDED }, keys)), {
      once: true,
    });
  return details;
}

/** @param {unknown} value */
function leaf(value) {
  if (typeof value === "string") return longText(value, 600, "json-string");
  return h("span", value === null || isNested(value) ? "muted" : "json-literal", JSON.stringify(value));
}
