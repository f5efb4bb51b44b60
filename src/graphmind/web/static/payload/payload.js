// An input, an output or an error, in the form that reads best.

import { fill, h, morph } from "../common/dom.js";
import { icon } from "../common/icons.js";
import { asText, opened } from "../common/json.js";
import { copyButton, section, segmented } from "../common/widgets.js";
import { conversation } from "./conversation.js";
import { readConversation } from "./messages.js";
import { longText } from "./text.js";
import { jsonTree } from "./tree.js";

/** @param {string} title @param {unknown} value @param {Child} [mark] */
export function payloadSection(title, value, mark) {
  if (value == null) return section([title, mark], h("p", "muted", "Nothing recorded."));
  const structure = opened(value);
  const read = readConversation(structure);
  /** @type {[boolean, string][]} */
  const forms = [
    [false, read ? "Messages" : "JSON"],
    [true, typeof value === "string" ? "Text" : "JSON"],
  ];
  const [body, switcher] = [h("div"), h("span", "push")];
  const show = (/** @type {boolean} */ raw) => {
    const shown = raw ? value : structure;
    if (read || structure !== value) morph(switcher, segmented(`${title} as`, forms, raw, show));
    if (!read || raw) fill(body, h("div", "well", typeof shown === "string" ? longText(shown, 5000) : jsonTree(shown)));
    else
      fill(body, conversation(read.messages), Object.keys(read.rest).length > 0 && folded("Other fields", read.rest));
  };
  show(false);
  const made = section([title, mark, switcher, copyButton(title.toLowerCase(), () => asText(value))], body);
  made.setAttribute("aria-label", title);
  return made;
}

/** @param {string} title @param {unknown} value */
export function folded(title, value) {
  const details = h("details", "folded", h("summary", "", title));
  details.addEventListener("toggle", () => details.append(h("div", "well", jsonTree(value))), { once: true });
  return details;
}

/** @param {Failure} error @param {Child} [remark] */
export function errorCard({ name, message, stack }, remark) {
  const copy = copyButton("error", () => [`${name}: ${message}`, stack].join("\n").trim());
  const header = h("header", "", icon("error"), h("b", "clip", name), h("span", "muted clip push", remark), copy);
  return h("div", "error-card", header, h("p", "", longText(message || "Failed without a message.")));
}

/** @param {string} stack */
export const stackSection = (stack) =>
  h("details", { class: "folded", open: true }, h("summary", "", "Stack"), h("pre", "well", longText(stack, 20_000)));
