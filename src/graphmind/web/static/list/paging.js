// The way to the other pages of a list.

import { h } from "../common/dom.js";
import { number } from "../common/format.js";
import { icon } from "../common/icons.js";
import { here } from "../common/routes.js";

/** Where the address says that the page begins. */
export const currentOffset = () => Math.max(0, Math.floor(Number(here().query.offset)) || 0);

/**
 * @param {number} offset @param {number} shown
 * @param {Child} total How many there are in all, in words.
 * @param {[label: string, href: string | false][]} links Those that lead back, and as many that lead on.
 */
export function paging(offset, shown, total, links) {
  const isPart = links.some(([, href]) => href);
  const buttons = links.map(([label, href], place) =>
    h("a", { class: "button", href }, place < links.length / 2 ? [icon("left"), label] : [label, icon("right")]),
  );
  return h(
    "nav",
    { class: "paging actions", "aria-label": "Pages" },
    h("span", "muted", isPart && `${number(offset + 1)}–${number(offset + shown)} of `, total),
    isPart && [h("span", "push"), buttons],
  );
}
