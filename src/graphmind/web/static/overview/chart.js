// Bars over time, each a link to its runs.

import { classes, h } from "../common/dom.js";

/**
 * @typedef {object} Bar
 * @property {string} label Under the axis.
 * @property {string} says What it shows, in words.
 * @property {string} [href] None for a time with no runs.
 * @property {number} height
 * @property {number} [part] Of the height, drawn in the second colour.
 */

const MOST_LABELS = 4;

/** @param {string} look @param {Bar[]} bars @param {(amount: number) => string} written @param {boolean} [whole] Whether it counts things. */
export function barChart(look, bars, written, whole) {
  const top = roundedUp(Math.max(0, ...bars.map((bar) => bar.height)), whole);
  const every = Math.ceil(bars.length / MOST_LABELS);
  const columns = bars.map(({ label, says, href, height, part = 0 }, place) => {
    const style = { "--height": top ? height / top : 0, "--part": height ? part / height : 0 };
    // Counted from the right. A narrow chart has room only for every second label.
    const nth = (bars.length - 1 - place) / every;
    return h(
      "a",
      {
        key: label,
        class: place < bars.length / 2 ? "column" : "column late",
        href,
        "aria-label": `${label}: ${says}`,
      },
      height > 0 && h("span", { class: "column-bar", style }),
      Number.isInteger(nth) && h("span", classes("column-label", nth % 2 && "minor"), label),
      h("span", "column-tip", h("b", "", label), says),
    );
  });
  const ticks = [top, top / 2, 0].map((amount) => h("span", "", top && amount ? written(amount) : !amount && "0"));
  return h("div", `chart ${look}`, h("div", "chart-axis", ticks), h("div", "chart-columns", columns));
}

/** A round top for an axis, whose half is round too. @param {number} most @param {boolean} [whole] */
function roundedUp(most, whole) {
  if (!most) return 0;
  const unit = 10 ** Math.floor(Math.log10(most));
  const top = ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= most) ?? 10) * unit;
  return whole ? 2 * Math.ceil(top / 2) : top;
}
