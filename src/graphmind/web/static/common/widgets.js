// Small pieces that many pages use.

import { classes, h } from "./dom.js";
import { age, moment, number } from "./format.js";
import { icon } from "./icons.js";
import { withState } from "./update.js";

/** @param {Child} label @param {(event: any) => unknown} onclick @param {string} [look] */
export const button = (label, onclick, look) =>
  h("button", { type: "button", class: classes("button", look), onclick }, label);

/** @param {string} name @param {string} label @param {(event: any) => unknown} onclick @param {string} [look] */
export const iconButton = (name, label, onclick, look) =>
  h(
    "button",
    { type: "button", class: classes("icon-button", look), title: label, "aria-label": label, onclick },
    icon(name),
  );

/** @param {string} what @param {() => string} text */
export function copyButton(what, text) {
  return iconButton("copy", `Copy ${what}`, async () => {
    if (await copy(text())) return toast(`Copied ${what}.`);
    const box = h("textarea", { class: "code", rows: 3, readonly: true, "aria-label": `The ${what}` }, text());
    toast(h("div", "field", "The browser does not allow copying here. Press Ctrl+C or ⌘C:", box), true);
    box.focus();
    box.select();
  });
}

/** A command to copy into a terminal. @param {string} what @param {string} command */
export const commandBox = (what, command) =>
  h(
    "div",
    "well line",
    h("code", "text", command),
    h("span", "push"),
    copyButton(what, () => command),
  );

/** An open dialog makes all the rest inert. */
const foreground = () => document.querySelector("dialog[open]") ?? document.body;

/** Returns whether it worked. @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // There is no clipboard API over plain HTTP from another machine.
    const focused = /** @type {HTMLElement | null} */ (document.activeElement);
    const holder = foreground().appendChild(h("textarea", "unseen", text));
    holder.select();
    const copied = document.execCommand("copy");
    holder.remove();
    focused?.focus();
    return copied;
  }
}

/** @param {Child} message @param {boolean} failed A failure stays until it is closed or replaced. */
export function toast(message, failed = false) {
  const close = iconButton("close", "Dismiss", () => shown.remove());
  const shown = h(
    "div",
    { class: classes("toast", failed && "failed"), role: failed ? "alert" : "status" },
    message,
    close,
  );
  document.querySelector(".toast")?.remove();
  foreground().append(shown);
  if (!failed) setTimeout(() => shown.remove(), 4000);
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** The message, marked if it only says that the server did not answer. @param {unknown} error */
export const reasonOf = (error) => h("span", Object(error).status === 0 ? "unanswered" : "", messageOf(error));

/** Once the server answers again, and returns whether any message said otherwise. A change may not have been made. */
export function sayServerIsBack() {
  const outdated = document.querySelectorAll(".unanswered");
  for (const said of outdated) said.replaceWith("The server was away, and is back. Try again.");
  return outdated.length > 0;
}

/** @param {Status | "paused"} status */
export const statusBadge = (status) => h("span", `badge is-${status}`, icon(status), status);

/** @param {string} kind */
export const kindIcon = (kind) => h("span", { class: "kind", "data-kind": kind, title: kind }, icon(kind));

/** A node of which only the id is at hand. @param {string} nodeId */
export function splitNodeId(nodeId) {
  const colon = nodeId.indexOf(":");
  return { kind: nodeId.slice(0, Math.max(0, colon)), name: nodeId.slice(colon + 1) };
}

/** @param {string} nodeId @param {string} href */
export function nodeLink(nodeId, href) {
  const { kind, name } = splitNodeId(nodeId);
  return h("a", { class: "node-link", href, title: nodeId }, kindIcon(kind), h("span", "clip", name));
}

/** `refreshAges` keeps it current. @param {string} iso */
export const ago = (iso) => h("time", { datetime: iso, title: moment(iso) }, age(iso));

export function refreshAges() {
  for (const time of document.querySelectorAll("time")) {
    if (time.textContent !== age(time.dateTime)) time.textContent = age(time.dateTime);
  }
}

/** Labelled figures; those with no value are left out. @param {[string, Child, string?][]} figures */
export function stats(figures) {
  const shown = figures.filter(([, value]) => value);
  return h(
    "dl",
    "stats",
    shown.map(([label, value, title]) => h("div", { title }, h("dt", "", label), h("dd", "", value))),
  );
}

/** @param {Child} title @param {Child[]} content */
export const section = (title, ...content) => h("section", "section", h("h3", "", title), content);

/**
 * A whole page or panel that has one thing to say.
 * @param {string} name
 * @param {string} title
 * @param {Child[]} content
 */
export const notice = (name, title, ...content) => h("div", "notice", icon(name), h("h2", "", title), content);

/**
 * One of several choices.
 * @template Value
 * @param {string} label @param {[Value, string][]} choices @param {Value} chosen @param {(value: Value) => void} choose
 */
export function segmented(label, choices, chosen, choose) {
  const buttons = choices.map(([value, text]) =>
    h("button", { type: "button", "aria-pressed": value === chosen, onclick: () => choose(value) }, text),
  );
  return h("div", { class: "segmented", role: "group", "aria-label": label }, buttons);
}

/**
 * One of many choices.
 * @param {string} label @param {[string, string][]} choices @param {string} chosen @param {(value: string) => void} choose
 */
export const choice = (label, choices, chosen, choose) =>
  h(
    "select",
    { key: label, "aria-label": label, onchange: (event) => choose(event.currentTarget.value) },
    choices.map(([value, text]) => h("option", { key: value, value, selected: value === chosen }, text)),
  );

/** @param {string} label @param {(text: string) => void} onSearch @param {number} delay How long typing must pause. */
export function searchBox(label, onSearch, delay = 200) {
  let timer = 0;
  const search = () => {
    timer = 0;
    if (input.isConnected) onSearch(input.value.trim());
  };
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(search, delay);
  };
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, spellcheck: "false", oninput });
  return {
    element: h("label", "search", icon("search"), input, h("kbd", "", "/")),
    focus: () => input.select(),
    /** Follows the address, but never overwrites typing. @param {string} text */
    show(text) {
      if (!timer && input.value.trim() !== text) input.value = text;
    },
  };
}

/** @param {number} left @param {() => void} onclick */
export const moreButton = (left, onclick) => button(`Show more (${number(left)} left)`, onclick, "link");

/**
 * A list that shows its first items, and more on request.
 * @template Item
 * @param {string} look @param {Item[]} items @param {number} page @param {(item: Item, place: number) => Child} draw
 * @param {number} least How many are shown even without a request.
 */
export const pagedList = (look, items, page, draw, least = 0) =>
  withState(page, (asked, set) => {
    const shown = Math.max(asked, least);
    return h(
      "div",
      look,
      items.slice(0, shown).map(draw),
      items.length > shown && moreButton(items.length - shown, () => set(shown + page)),
    );
  });

/**
 * The text with the query's words marked.
 * @param {string} text
 * @param {string} query
 * @returns {Child}
 */
export function marked(text, query) {
  const words = query.match(/[\p{L}\p{N}]+(?:[-_.@][\p{L}\p{N}]+)*/gu)?.filter((word) => !/^[a-z]{1,2}$/i.test(word));
  if (!words?.length) return text;
  const pattern = words
    .sort((a, b) => b.length - a.length)
    .join("|")
    .replaceAll(".", "\\.");
  return text
    .split(new RegExp(`(?<![a-z])(${pattern})`, "i"))
    .map((part, place) => (place % 2 ? h("mark", "", part) : part));
}
