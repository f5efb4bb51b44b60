import { h } from "../common/dom.js";
import { clipped, counted } from "../common/format.js";
import { icon } from "../common/icons.js";
import { button, moreButton } from "../common/widgets.js";
import { longText } from "./text.js";
import { jsonTree } from "./tree.js";

/** @import {Message, Part} from "./messages.js" */

const OPENING = 2;
const LATEST = 8;
const PAGE = 50;

/** A long conversation shows how it began and its latest turns. @param {Message[]} messages */
export function conversation(messages) {
  let from = messages.length > OPENING + LATEST + 1 ? messages.length - LATEST : OPENING;
  const label = () => `Show earlier messages (${counted(from - OPENING, "message")} hidden)`;
  const extend = () => {
    const until = from;
    from = Math.max(OPENING, from - PAGE);
    earlier.after(...messages.slice(from, until).map(message));
    if (from > OPENING) earlier.textContent = label();
    else earlier.remove();
  };
  const earlier = button(label(), extend, "link");
  return h(
    "div",
    "conversation",
    messages.slice(0, OPENING).map(message),
    from > OPENING && earlier,
    messages.slice(from).map(message),
  );
}

/** @param {Message} message */
function message({ role, parts, finish }) {
  const header = h(
    "header",
    "",
    h("span", "role", clipped(role, 60)),
    finish && h("span", "muted", clipped(finish, 60)),
  );
  return h(
    "article",
    { class: "message", "data-role": role },
    header,
    parts.length ? someParts(parts) : h("p", "muted", "No content"),
  );
}

/** @param {Part[]} parts @returns {HTMLElement[]} */
function someParts(parts) {
  const more = moreButton(parts.length - PAGE, () => more.replaceWith(...someParts(parts.slice(PAGE))));
  return [...parts.slice(0, PAGE).map(part), ...(parts.length > PAGE ? [more] : [])];
}

/** @param {Part} part */
function part({ type, value, name, id }) {
  if (type === "text") return h("p", "", longText(value));
  if (type === "reasoning") return h("details", "reasoning", h("summary", "", "Reasoning"), longText(value));
  if (type === "image") return h("img", { src: value, alt: "An image in the message" });
  if (type === "data") return jsonTree(value);
  const title = [icon(type === "call" ? "tool" : "undo"), h("b", "clip", name ?? type), h("span", "muted clip", id)];
  const body = typeof value === "string" ? h("div", "json", longText(value)) : value !== undefined && jsonTree(value);
  return h("div", `exchange ${type}`, h("div", "exchange-title", title), body);
}
