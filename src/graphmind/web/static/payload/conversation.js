// Messages, as the server reads them.

import { classes, h } from "../common/dom.js";
import { clipped, counted } from "../common/format.js";
import { icon } from "../common/icons.js";
import { withState } from "../common/update.js";
import { button, pagedList } from "../common/widgets.js";
import { editView } from "./edit.js";
import { markdown } from "./markdown.js";
import { mediaView } from "./media.js";
import { longText } from "./text.js";
import { folded, jsonTree } from "./tree.js";

const OPENING = 2;
const LATEST = 8;
const PAGE = 50;

/** A long conversation shows how it began and its latest turns. @param {Message[]} messages */
export function conversation(messages) {
  const first = messages.length > OPENING + LATEST + 1 ? messages.length - LATEST : OPENING;
  const some = (/** @type {number} */ from, until = messages.length) =>
    messages.slice(from, until).map((each, place) => message(each, from + place));
  return withState(first, (from, set) => {
    const label = `Show earlier messages (${counted(from - OPENING, "message")} hidden)`;
    const earlier = from > OPENING && button(label, () => set(Math.max(OPENING, from - PAGE)), "link");
    return h("div", "conversation", some(0, OPENING), earlier, some(from));
  });
}

/** @param {Message} message @param {number} key */
function message({ role, parts, name, finishReason, rest }, key) {
  const header = h(
    "header",
    "",
    h("span", "role", clipped(role, 60)),
    name && h("span", "muted clip", name),
    finishReason && h("span", "muted push", clipped(finishReason, 60)),
  );
  return h(
    "article",
    { key, class: "message", "data-role": role },
    header,
    parts.length ? pagedList("parts", parts, PAGE, (each) => part(each, role)) : h("p", "muted", "No content"),
    !!rest && folded("Other fields", rest),
  );
}

/** @param {Part} part @param {string} role @returns {Child} */
function part(part, role) {
  switch (part.type) {
    case "text":
      return role === "assistant" ? markdown(part.text) : h("p", "", longText(part.text));
    case "reasoning":
      return reasoning(part.text);
    case "media":
      return mediaView(part);
    case "tool_call":
      return h(
        "div",
        "exchange call",
        exchangeTitle("tool", part.name ?? "call", part.id),
        editView(part.arguments) ?? exchanged(part.arguments),
      );
    case "tool_result":
      return h(
        "div",
        classes("exchange result", part.isError && "failed"),
        exchangeTitle(part.isError ? "error" : "undo", part.name ?? "result", part.id, part.isError),
        exchanged(part.result),
        part.media?.map(mediaView),
      );
    default:
      return jsonTree(part.value);
  }
}

/** @param {string} text */
export const reasoning = (text) => h("details", "reasoning", h("summary", "", "Reasoning"), longText(text));

/** @param {string} iconName @param {string} name @param {string} [id] @param {boolean} [failed] */
const exchangeTitle = (iconName, name, id, failed) =>
  h(
    "div",
    "exchange-title",
    icon(iconName),
    h("b", "clip", name),
    failed && h("span", "tag failed", "failed"),
    h("span", "muted clip", id),
  );

/** A tool's arguments or result. @param {unknown} value */
export const exchanged = (value) =>
  typeof value === "string" ? h("div", "json", longText(value)) : value != null && jsonTree(value);
