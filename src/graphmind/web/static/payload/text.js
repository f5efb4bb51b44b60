import { h } from "../common/dom.js";
import { counted, cut } from "../common/format.js";
import { button } from "../common/widgets.js";

const PIECE = 100_000;

/** Text of any length. Megabytes would stall the page, so the rest comes a piece at a time. @param {string} text */
export function longText(text, first = 2000, look = "") {
  let shown = text.length < first * 1.2 ? text.length : cut(text, first);
  const element = h("span", `text ${look}`, text.slice(0, shown));
  const label = () => `Show more (${counted(text.length - shown, "character")} left)`;
  const extend = () => {
    more.before(text.slice(shown, (shown = cut(text, shown + PIECE))));
    if (shown < text.length) more.textContent = label();
    else more.remove();
  };
  const more = button(label(), extend, "link");
  if (shown < text.length) element.append(more);
  return element;
}
