// Names, dates and scopes as the memory's page shows them.

import { h } from "../common/dom.js";
import { cut, moment } from "../common/format.js";
import { icon } from "../common/icons.js";

const TAIL = 10;
const DAY = { dateStyle: /** @type {const} */ ("medium") };

/** The text with its middle left out, since long names often differ only at the end. @param {string} text @param {number} most */
export const abridged = (text, most) =>
  text.length > most
    ? `${text.slice(0, cut(text, most - TAIL - 1))}…${text.slice(cut(text, text.length - TAIL))}`
    : text;

/** A name on one line, whose end stays in view however narrow its place is. @param {string} name */
export function nameLabel(name) {
  const line = abridged(name, 200).replace(/\s/g, " ");
  const split = line.length > 2 * TAIL ? cut(line, line.length - TAIL) : line.length;
  return h(
    "span",
    { class: "entity-name", title: abridged(name, 1000) },
    h("span", "clip", line.slice(0, split)),
    split < line.length && h("span", "", line.slice(split)),
  );
}

/** @param {string} text */
export const quoted = (text) => `“${abridged(text, 120)}”`;

/** @param {Scope | null | undefined} scope */
export const scopeTag = (scope) => isOwn(scope) && h("span", "tag plain", icon("lock"), scope);

/** Whether it names a file that is the user's alone. @param {Scope | null | undefined} scope */
export const isOwn = (scope) => Boolean(scope) && scope !== "project";

/** A date without a time is the same day everywhere. @param {string | null | undefined} date */
export function day(date) {
  if (!date || Number.isNaN(Date.parse(date))) return date;
  const hasTime = date.includes("T");
  const text = new Date(date).toLocaleDateString(undefined, hasTime ? DAY : { ...DAY, timeZone: "UTC" });
  return h("span", { class: "day", title: hasTime && moment(date) }, text);
}
