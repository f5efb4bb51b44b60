// One turn of a chat: what was asked, the work folded away, and what was answered.

import { h } from "../common/dom.js";
import { costOf, counted, durationOf, moment } from "../common/format.js";
import { icon } from "../common/icons.js";
import { to } from "../common/routes.js";
import { statusBadge } from "../common/widgets.js";
import { thumbs } from "../pages/thumbs.js";
import { markdown } from "../payload/markdown.js";
import { mediaView } from "../payload/media.js";
import { longText } from "../payload/text.js";
import { jsonTree } from "../payload/tree.js";
import { scoreTag } from "../run/scores.js";
import { runName } from "../run/summary.js";
import { transcriptEntries } from "../run/transcript.js";

/**
 * @param {Turn} turn
 * @param {object} options
 * @param {Work | undefined} options.work Once it has been unfolded and fetched.
 * @param {(open: boolean) => void} options.onToggle
 * @param {boolean} options.isWanted Whether the address names it.
 */
export function turnView(turn, { work, onToggle, isWanted }) {
  const { run, asked, answered } = turn;
  const figures = [durationOf(run), costOf(run)];
  const footer = h(
    "footer",
    "line",
    statusBadge(run.status),
    h("a", { class: "clip", href: to.run(run.id), title: "Open the run" }, runName(run)),
    h("span", "muted clip", figures.filter(Boolean).join(" · ")),
    run.errorCount > 0 &&
      h("a", { class: "tag failed", href: to.run(run.id), title: "See why" }, counted(run.errorCount, "failure")),
    h(
      "span",
      "tags push",
      turn.scores.map(({ name, value, label = "" }) => scoreTag(name, value ?? label)),
    ),
    thumbs(run),
  );
  return h(
    "section",
    { key: run.id, class: "turn", "aria-label": runName(run), "aria-current": isWanted },
    h("p", "turn-time muted", moment(run.startedAt)),
    asked.map(bubble),
    workFold(turn, work, onToggle),
    answered.map(bubble),
    footer,
    turn.scores.map(({ comment }) => comment && h("p", "score-comment muted", longText(comment, 300))),
  );
}

/** A person's words are shown as they were typed. @param {TranscriptEntry} entry */
const bubble = ({ type, role = type, text, error, value, media, cutOff }) =>
  h(
    "div",
    `bubble from-${role}`,
    h("span", "unseen", `${role}: `),
    text && (role === "assistant" ? markdown(text) : longText(text, 1200)),
    error && longText(error),
    type === "data" && jsonTree(value),
    media?.map(mediaView),
    cutOff && h("p", "", h("span", "tag", "cut off at the length limit")),
  );

/** @param {Turn} turn @param {Work | undefined} work @param {(open: boolean) => void} onToggle */
function workFold({ run, tools, modelCalls }, work, onToggle) {
  const calls = Object.entries(tools).map(([name, count]) => (count > 1 ? `${name} ×${count}` : name));
  if (!calls.length && !modelCalls) return undefined;
  const link = (/** @type {TranscriptEntry} */ entry) => to.node(run.id, entry.nodeId, entry.instanceId);
  return h(
    "details",
    { class: "work", open: !!work, ontoggle: (event) => onToggle(event.currentTarget.open) },
    h("summary", "clip", calls.join(", ") || counted(modelCalls, "model call")),
    work?.note && h("p", "callout", icon("lock"), work.note),
    work?.entries.length
      ? transcriptEntries(work.entries, { link, subjects: new Map(Object.entries(work.subjects)) })
      : h("p", "muted", work ? "Nothing more was said." : "Loading…"),
  );
}
