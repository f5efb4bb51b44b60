// Judgements of a run.

import { classes, h } from "../common/dom.js";
import { clipped, decimal } from "../common/format.js";
import { icon } from "../common/icons.js";
import { ago, section } from "../common/widgets.js";
import { longText } from "../payload/text.js";

/** The score that thumbs give: 1 for up, 0 for down. */
const THUMBS = "helpful";

/** @param {string} name @param {number | string} value A number, or a verdict in words. */
export function scoreTag(name, value) {
  const written = typeof value === "string" ? clipped(value, 20) : decimal(value);
  const thumb = name === THUMBS && { 1: "thumb-up", 0: "thumb-down" }[written];
  const label = `${name}: ${written}`;
  return h(
    "span",
    { class: classes("tag", thumb || "plain"), title: label, role: "img", "aria-label": label },
    thumb ? icon(thumb) : `${clipped(name, 16)} ${written}`,
  );
}

/** @param {Run["scores"]} scores */
export const scoreTags = (scores = {}) => Object.entries(scores).map(([name, value]) => scoreTag(name, value));

/** @param {Score[]} scores */
export function scoresSection(scores = []) {
  const items = scores.map(({ name, value, label, comment, at, by }) =>
    h(
      "li",
      "",
      h(
        "p",
        "line",
        h("b", "clip", name),
        value !== undefined && decimal(value),
        label && h("span", "clip", label),
        by && h("span", "tag plain", "thumb in the viewer"),
        h("span", "muted push", ago(at)),
      ),
      comment && h("p", "muted", longText(comment)),
    ),
  );
  return items.length > 0 && section("Scores", h("ul", "scores", items));
}
