// Building and updating elements. Strings always become text, never markup.

/**
 * Attributes, `style` (properties and their values) and `on…` listeners. A string alone is the class.
 * @typedef {string | {[name: `on${string}`]: (event: any) => unknown, [name: string]: unknown}} Properties
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Properties} [properties] @param {Child[]} children
 */
export function h(tag, properties = "", ...children) {
  return filled(document.createElement(tag), properties, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag @param {Properties} [properties] @param {Child[]} children
 */
export function svg(tag, properties = "", ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
}

/** @type {WeakMap<Node, string[]>} */
const listenerNames = new WeakMap();

/**
 * @template {HTMLElement | SVGElement} Made
 * @param {Made} element @param {Properties} properties @param {Child[]} children
 */
function filled(element, properties, children) {
  for (const [name, value] of Object.entries(
    typeof properties === "string" ? { class: properties || null } : properties,
  )) {
    if (name.startsWith("on")) {
      Reflect.set(element, name, value);
      listenerNames.set(element, [...(listenerNames.get(element) ?? []), name]);
    } else if (name === "style") {
      for (const [property, setting] of Object.entries(value ?? {})) element.style.setProperty(property, setting);
    } else if (value != null && (value !== false || name.startsWith("aria-"))) {
      element.setAttribute(name, String(value));
    }
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/** @param {Child[]} children @returns {Node[]} */
function nodes(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return nodes(child);
    if (child == null || child === false || child === "") return [];
    return child instanceof Node ? child : document.createTextNode(String(child));
  });
}

/** The class for names that may be left out. @param {unknown[]} names */
export const classes = (...names) => names.filter(Boolean).join(" ");

/** @param {Element} parent @param {Child[]} children */
export const fill = (parent, ...children) => parent.replaceChildren(...nodes(children));

/**
 * Like `fill`, but changes what is there into the new content, so that focus, selected text and a click under way
 * outlive a refresh. Only for content with no state of its own.
 * @param {Element} parent @param {Child[]} children
 */
export function morph(parent, ...children) {
  const wanted = nodes(children);
  const present = [...parent.childNodes];
  for (const surplus of present.splice(wanted.length)) surplus.remove();
  wanted.forEach((next, place) => {
    const old = present[place];
    if (!old) parent.append(next);
    else if (old.nodeName !== next.nodeName) old.replaceWith(next);
    else if (old instanceof HTMLElement || old instanceof SVGElement) become(old, /** @type {HTMLElement} */ (next));
    else if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
  });
}

/** @param {HTMLElement | SVGElement} old @param {HTMLElement} next */
function become(old, next) {
  for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) === value) continue;
    // The content security policy refuses the attribute, but not the property.
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  const names = listenerNames.get(next) ?? [];
  for (const name of [...(listenerNames.get(old) ?? []), ...names]) Reflect.set(old, name, Reflect.get(next, name));
  listenerNames.set(old, names);
  morph(old, [...next.childNodes]);
}

/** @type {WeakMap<Element, Map<string, Element>>} */
const kept = new WeakMap();

/**
 * Shows one child for each key, and builds only those whose key is new. For content with a state of its own, such as
 * a half-typed text or an unfolded value.
 * @param {Element} parent @param {Entry[]} entries
 */
export function keep(parent, entries) {
  const before = kept.get(parent);
  const now = new Map(entries.filter((entry) => !!entry).map(([key, build]) => [key, before?.get(key) ?? build()]));
  kept.set(parent, now);
  for (const [key, child] of before ?? []) if (!now.has(key) && child.parentNode === parent) child.remove();
  let next = parent.firstElementChild;
  for (const child of now.values()) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}
