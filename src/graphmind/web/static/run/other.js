// Another run as a link in a short list, with what tells it from its like.

import { h } from "../common/dom.js";
import { costOf, durationOf, moment } from "../common/format.js";
import { statusBadge } from "../common/widgets.js";
import { runName } from "./summary.js";

/** @param {Run} other @param {Run} run The one on show. @param {import("../common/dom.js").Properties} link */
export function otherRun(other, run, link) {
  const relation =
    other.replayOf === run.id ? "its replay" : other.id === run.replayOf ? "its original" : other.replayOf && "replay";
  const { id, status, question, answer, firstError } = other;
  const outcome = status === "ok" ? answer : (firstError?.message ?? answer);
  const figures = [
    question && other.name !== run.name && other.name,
    moment(other.startedAt),
    costOf(other),
    durationOf(other),
    id.replace(/^run_(\w{8})\w+$/, "$1"),
  ];
  return h(
    "a",
    link,
    statusBadge(status),
    h(
      "div",
      "other-run",
      h("div", "line", h("b", "clip", question || runName(other)), relation && h("span", "tag plain", relation)),
      outcome && h("p", "clip", outcome),
      h("p", "clip muted", figures.filter(Boolean).join(" · ")),
    ),
  );
}
