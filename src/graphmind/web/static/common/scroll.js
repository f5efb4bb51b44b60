// Where each entry of the browser's history was scrolled to. The browser restores only the window's own scroll.

/** @type {Map<number, number>} */
const places = new Map();
/** The entry that is on show, which lags behind the address while a page loads. */
let shown = 0;

addEventListener(
  "scroll",
  ({ target }) => {
    if (target instanceof Element && target.matches(".scrolling") && history.state?.entry === shown)
      places.set(shown, target.scrollTop);
  },
  { capture: true },
);

/**
 * Once a page is drawn for a new address: back to where it was, or else to the part that the address names, or to the top.
 * @param {Element} page
 */
export function restoreScroll(page) {
  if (!history.state?.entry) history.replaceState({ ...history.state, entry: Math.random() }, "");
  if (history.state.entry === shown) return;
  shown = history.state.entry;
  if (!page.matches(".scrolling")) return;
  page.scrollTop = places.get(shown) ?? 0;
  if (!places.has(shown)) page.querySelector('[aria-current="true"]')?.scrollIntoView();
}
