/** Single-key shortcuts, which stay out of the way of typing. @param {() => Record<string, () => void>} current */
export function listenForKeys(current) {
  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    const target = /** @type {HTMLElement} */ (event.target);
    if (document.querySelector("dialog[open], :popover-open")) return;
    if (target.matches("input, textarea, select")) {
      if (event.key === "Escape") target.blur();
    } else if (Object.hasOwn(current(), event.key)) {
      event.preventDefault();
      current()[event.key]();
    }
  });
}

/** Keys that move the focus through a list's links. @param {Element} list @param {string} selector */
export function listKeys(list, selector) {
  const move = (/** @type {number} */ by) => () => {
    const links = /** @type {HTMLElement[]} */ ([...list.querySelectorAll(selector)]);
    links[Math.max(0, links.findIndex((link) => link === document.activeElement) + by)]?.focus();
  };
  return { j: move(1), k: move(-1) };
}
