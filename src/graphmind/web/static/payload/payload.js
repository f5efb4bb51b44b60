// An input, an output or an error, in the form that reads best.

import { h } from "../common/dom.js";
import { icon } from "../common/icons.js";
import { asText, opened } from "../common/json.js";
import { withState } from "../common/update.js";
import { copyButton, segmented } from "../common/widgets.js";
import { conversation } from "./conversation.js";
import { editView, isEdit } from "./edit.js";
import { mediaView } from "./media.js";
import { growingText, longText } from "./text.js";
import { folded, jsonTree } from "./tree.js";

/** @typedef {"read" | "raw" | "written"} Form */

/**
 * @param {string} title
 * @param {unknown} value
 * @param {object} options
 * @param {Content} [options.content] The messages, images and files that the server found in it.
 * @param {() => Child} [options.mark] Follows the title.
 * @param {"growing" | "grown"} [options.stream] For a text that is being watched as it is written.
 */
export function payloadSection(title, value, { content = {}, mark, stream } = {}) {
  // Half of a JSON text is no JSON, so a stream would change its form as it ends.
  const structure = stream === "growing" ? value : opened(value);
  const { messages, rest, media } = content;
  const asEdit = title === "Input" && isEdit(structure);
  /** @type {[Form, string][]} */
  const forms = [
    ["read", messages ? "Messages" : asEdit ? "Diff" : "JSON"],
    ["raw", typeof value === "string" ? "Text" : "JSON"],
  ];
  if (stream && messages && typeof value !== "string") forms.unshift(["written", "Text"]);

  /** @param {Form} form */
  function body(form) {
    const shown = form === "read" ? structure : form === "written" && messages ? writtenSoFar(messages) : value;
    if (value == null) return h("p", "muted", stream === "growing" ? "Nothing yet." : "Nothing recorded.");
    if (value === "" && !stream) return h("p", "muted", "Empty.");
    if (messages && form === "read")
      return h("div", "", conversation(messages), !!rest && folded("Other fields", rest));
    if (asEdit && form === "read") return editView(structure);
    if (typeof shown === "string" && stream) return growingText(shown, stream === "growing");
    return [
      media?.map(mediaView),
      h("div", "well", typeof shown === "string" ? longText(shown, 5000) : jsonTree(shown)),
    ];
  }

  /** @type {Form} */
  const first = stream !== "growing" ? "read" : typeof value === "string" ? "raw" : messages ? "written" : "read";
  // The form is chosen once there is something to show.
  const key = `${title} ${value == null} ${!!messages && typeof value !== "string"}`;
  return withState(first, (/** @type {Form} */ form, set) => {
    const switcher = (messages || asEdit || structure !== value) && segmented(`${title} as`, forms, form, set);
    const copy = value != null && copyButton(title.toLowerCase(), () => asText(value));
    const heading = h("h3", "", title, mark?.(), h("span", "push", switcher), copy);
    return h("section", { key, class: "section", "aria-label": title }, heading, body(form));
  });
}

/** A model's answer as the one text that it streams. @param {Message[]} messages */
const writtenSoFar = (messages) =>
  messages
    .flatMap((message) => message.parts)
    .map((part) =>
      "text" in part ? part.text : part.type === "tool_call" && `${part.name} ${asText(part.arguments ?? "")}`,
    )
    .filter(Boolean)
    .join("\n\n");

/** @param {Failure} error @param {Child} [remark] */
export function errorCard({ name, message, stack }, remark) {
  const copy = copyButton("error", () => [`${name}: ${message}`, stack].join("\n").trim());
  const header = h("header", "", icon("error"), h("b", "clip", name), h("span", "muted clip push", remark), copy);
  return h("div", "error-card", header, h("p", "", longText(message || "Failed without a message.")));
}

/** @param {string} stack */
export const stackSection = (stack) =>
  h("details", { class: "folded", open: true }, h("summary", "", "Stack"), h("pre", "well", longText(stack, 20_000)));
