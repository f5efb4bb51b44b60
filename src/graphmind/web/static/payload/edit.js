// A coding assistant's change to a file, as the lines that went and came.

import { h } from "../common/dom.js";
import { membersOf } from "../common/json.js";
import { pagedList } from "../common/widgets.js";
import { longText } from "./text.js";
import { jsonTree } from "./tree.js";

const LINES = 60;
/** Beyond this many pairs of lines, all the old ones are shown as gone and all the new ones as added. */
const MOST_PAIRS = 1_000_000;

/** @typedef {[mark: string, text: string]} Line */

/** @param {unknown} value @returns {Map<string, unknown>} */
const fieldsOf = (value) => new Map(typeof value === "string" ? [["input", value]] : membersOf(value));

/** @param {unknown} value A tool's arguments. */
export const isEdit = (value) => !!takeLines(fieldsOf(value));

/** A tool's arguments as a diff, with any others above it, or nothing if they are no edit. @param {unknown} value */
export function editView(value) {
  const fields = fieldsOf(value);
  const lines = takeLines(fields);
  if (!lines) return undefined;
  const diff = pagedList("line-diff edit", lines, LINES, ([mark, text]) =>
    h(mark === "-" ? "del" : mark === "+" ? "ins" : "span", { "data-mark": mark }, longText(text)),
  );
  return h("div", "edit-view", fields.size > 0 && jsonTree(fields), diff);
}

/** Removes the fields that the lines stand for. @param {Map<string, unknown>} fields @returns {Line[] | undefined} */
function takeLines(fields) {
  const take = (/** @type {string} */ name) => {
    const text = String(fields.get(name));
    fields.delete(name);
    return text.split("\n");
  };
  const hasText = (/** @type {string} */ name) => typeof fields.get(name) === "string";
  if (hasText("old_string") && hasText("new_string")) return changes(take("old_string"), take("new_string"));
  if (hasText("file_path") && hasText("content")) return changes([], take("content"));
  const patch = [...fields.keys()].find((name) => hasText(name) && /^\*\*\* Begin Patch\n/.test(`${fields.get(name)}`));
  if (patch) return take(patch).map((line) => (/^[-+ ]/.test(line) ? [line[0], line.slice(1)] : [" ", line]));
  const edits = fields.get("edits");
  const parts = Array.isArray(edits) ? edits.map((edit) => takeLines(fieldsOf(edit))) : [];
  if (!parts.length || !parts.every(Boolean)) return undefined;
  fields.delete("edits");
  return parts.flatMap((lines = [], place) => (place ? [[" ", "⋯"], ...lines] : lines));
}

/** By their longest common subsequence. @param {string[]} before @param {string[]} after */
function changes(before, after) {
  if (before.length === 1 && !before[0]) before = [];
  if (after.length === 1 && !after[0]) after = [];
  const [width, isSmall] = [after.length + 1, before.length * after.length <= MOST_PAIRS];
  const common = new Uint16Array(isSmall ? (before.length + 1) * width : 0);
  const from = (/** @type {number} */ old, /** @type {number} */ now) => common[old * width + now] ?? 0;
  for (let old = before.length - 1; isSmall && old >= 0; old--)
    for (let now = after.length - 1; now >= 0; now--)
      common[old * width + now] =
        before[old] === after[now] ? from(old + 1, now + 1) + 1 : Math.max(from(old + 1, now), from(old, now + 1));
  /** @type {Line[]} */
  const lines = [];
  for (let old = 0, now = 0; old < before.length || now < after.length;) {
    if (before[old] === after[now]) {
      lines.push([" ", before[old++]]);
      now++;
    } else if (now === after.length || (old < before.length && from(old + 1, now) >= from(old, now + 1)))
      lines.push(["-", before[old++]]);
    else lines.push(["+", after[now++]]);
  }
  return lines;
}
