// A run, or several, as one conversation.

import { classes, h } from "../common/dom.js";
import { icon } from "../common/icons.js";
import { withState } from "../common/update.js";
import { nodeLink, notice, pagedList, statusBadge } from "../common/widgets.js";
import { exchanged, reasoning } from "../payload/conversation.js";
import { editView, isEdit } from "../payload/edit.js";
import { markdown } from "../payload/markdown.js";
import { mediaView } from "../payload/media.js";
import { lineDiff, longText } from "../payload/text.js";
import { jsonTree } from "../payload/tree.js";

const PAGE = 200;
const DEEPEST_INDENT = 4;

/**
 * @param {TranscriptEntry[]} entries
 * @param {object} options
 * @param {(entry: TranscriptEntry) => string} options.link The address of an entry's execution.
 * @param {string} [options.selected] An execution, whose entries are marked.
 * @param {number} [options.reached] The place of an entry that must be shown.
 * @param {Map<string, string>} [options.subjects] With these, a tool call is folded to one line, unless it failed or edits.
 */
export function transcriptEntries(entries, { link, selected, reached = 0, subjects }) {
  const draw = (/** @type {TranscriptEntry} */ entry) => {
    const { type, role, nodeId, instanceId, agent, depth = 0, error, cutOff } = entry;
    const speaker = type === "reasoning" ? "assistant" : ["media", "data", "change"].includes(type) ? role : type;
    const header = () =>
      h(
        "header",
        "",
        type === "tool"
          ? h("b", "role line clip", icon(error ? "error" : "tool"), entry.name)
          : h("span", "role", speaker),
        type === "change" && h("span", "tag", "changed"),
        type === "tool" && error !== undefined && h("span", "tag failed", "failed"),
        entry.status && statusBadge(entry.status),
        cutOff && h("span", "tag", "cut off at the length limit"),
        agent && h("span", { class: "tag agent clip", title: "A sub-agent" }, icon("agent"), agent),
        subjects && type === "tool" && h("span", "subject clip muted", subjects.get(instanceId)),
        h("span", "push"),
        nodeLink(nodeId, link(entry)),
      );
    const properties = {
      // New entries may come between old ones, when branches run in parallel.
      key: `${instanceId} ${type}`,
      class: classes("message", `entry-${type}`, error !== undefined && "failed"),
      "data-role": speaker,
      "aria-current": instanceId === selected,
      style: { "--depth": Math.min(depth, DEEPEST_INDENT) },
    };
    const content = () => [
      body(entry, !!subjects),
      error && h("p", "problem", longText(error)),
      entry.media?.map(mediaView),
    ];
    if (!subjects || type !== "tool") return h("article", properties, header(), content());
    const open = error !== undefined || isEdit(entry.arguments);
    return withState(open, (built, set) =>
      h("details", { ...properties, open, ontoggle: () => set(true) }, h("summary", "", header()), built && content()),
    );
  };
  return pagedList("transcript", entries, PAGE, draw, PAGE * Math.ceil((reached + 1) / PAGE));
}

/** Scrolls to the selected execution's failure, or else to its first entry unless one is in sight. @param {Element} pane */
export function revealSelected(pane) {
  const own = [...pane.querySelectorAll(".message[aria-current=true]")];
  const view = pane.getBoundingClientRect();
  const inSight = own
    .map((entry) => entry.getBoundingClientRect())
    .some(({ top, bottom }) => top < view.bottom && bottom > view.top);
  const entry = own.find((each) => each.matches(".failed, .entry-error")) ?? (inSight ? undefined : own[0]);
  entry?.scrollIntoView({ block: "nearest" });
}

/** @param {TranscriptEntry} entry @param {boolean} isBrief */
function body(entry, isBrief) {
  const { type, text = "" } = entry;
  if (type === "reasoning") return reasoning(text);
  if (type === "change") return lineDiff(text);
  if (type === "data") return jsonTree(entry.value);
  if (type === "assistant") return text && markdown(text);
  if (type !== "tool") return text && h("p", "", longText(text, isBrief ? 300 : type === "system" ? 600 : 2000));
  /** @param {string} label @param {unknown} value */
  const row = (label, value) => value != null && [h("dt", "", label), h("dd", "", exchanged(value))];
  const edit = editView(entry.arguments);
  return [edit, h("dl", "tool-io", !edit && row("Arguments", entry.arguments), row("Result", entry.result))];
}

/** @param {Transcript} transcript @param {Parameters<typeof transcriptEntries>[1]} options */
export const transcriptView = ({ entries, note }, options) =>
  entries.length
    ? [transcriptEntries(entries, options), note && h("p", "muted", note)]
    : notice("prompt", "No messages", h("p", "", note ?? "This run has no model or tool calls with content."));
