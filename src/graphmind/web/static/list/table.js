// Runs as the rows of a table.

import { h } from "../common/dom.js";
import { compact, costOf, durationOf, totalTokens } from "../common/format.js";
import { icon } from "../common/icons.js";
import { here, to } from "../common/routes.js";
import { ago, marked, splitNodeId, statusBadge } from "../common/widgets.js";
import { scoreTags } from "../run/scores.js";
import { findingName, runName } from "../run/summary.js";
import { filtered, sortHeading } from "./filter.js";

const SORTS = { started: "Started", duration: "Duration", tokens: "Tokens", cost: "Cost" };

/** @param {Run[]} runs @param {(run: Run) => boolean} isTicked @param {(run: Run) => void} tick */
export function runTable(runs, isTicked, tick) {
  const { q = "" } = here().query;
  const sorts = Object.entries(SORTS).map(([name, title]) => sortHeading(name, title));
  const titles = [h("span", "unseen", "Compare"), "Status", "Run", "What happened"].map((title) => h("th", "", title));
  const rows = runs.map((run) =>
    row(
      run,
      q,
      tickBox(run, isTicked(run), () => tick(run)),
    ),
  );
  return h("table", "listing run-list", h("thead", "", h("tr", "", titles, sorts)), h("tbody", "", rows));
}

/** @param {Run} run @param {boolean} checked @param {() => void} onclick */
const tickBox = (run, checked, onclick) =>
  h(
    "button",
    {
      class: "tick",
      role: "checkbox",
      "aria-checked": checked,
      "aria-label": `Compare ${runName(run)}`,
      title: "Tick two runs to compare them",
      onclick,
    },
    icon("check"),
  );

/** @param {Run} run @param {string} query @param {Child} box */
function row(run, query, box) {
  const { id, match, conversationId, userId } = run;
  const name = h(
    "a",
    { class: "whole clip", href: match ? to.node(id, match.nodeId, match.instanceId) : to.run(id) },
    match ? runName(run) : marked(runName(run), query),
  );
  const chat =
    conversationId &&
    h(
      "a",
      {
        class: "above icon-button",
        href: to.conversation(conversationId, { turn: id }),
        title: "Read it in its chat",
        "aria-label": "Open the conversation",
      },
      icon("prompt"),
    );
  const tokens = totalTokens(run.tokens);
  return h(
    "tr",
    { key: id, class: `is-${run.status}` },
    h("td", "", box),
    h("td", "", statusBadge(run.status)),
    h(
      "td",
      "",
      h("div", "line", h("div", "lines", name, h("p", "clip muted", run.app, userId && ` · ${userId}`)), chat),
    ),
    h("td", "", h("div", "line", h("div", "lines", story(run, query)), h("div", "tags", tags(run)))),
    h("td", "figure muted", ago(run.startedAt)),
    h("td", "figure", durationOf(run)),
    h("td", { class: "figure", "data-unit": "tokens" }, tokens > 0 && compact(tokens)),
    h("td", "figure", costOf(run)),
  );
}

/** What was asked, and what the search found or else how it ended. @param {Run} run @param {string} query */
function story({ id, status, question, answer, firstError: error, match }, query) {
  const failure =
    error &&
    h(
      "a",
      { class: "first-error above clip", href: to.node(id, error.nodeId, error.instanceId), title: error.message },
      h("b", "", splitNodeId(error.nodeId).name),
      " ",
      error.message,
    );
  const found =
    match && h("p", "snippet muted", h("b", "", splitNodeId(match.nodeId).name), " ", marked(match.snippet, query));
  const reply = answer && (status === "ok" || !failure) && h("p", "clip muted", answer);
  return [question && h("p", "clip", question), found || reply || failure];
}

/** @param {Run} run */
const tags = ({ findings = [], incomplete, source, scores, status, errorCount, answer }) => [
  status === "ok" &&
    errorCount > 0 &&
    answer &&
    h("span", { class: "tag plain", title: "Failures that the run got past" }, `${errorCount} handled`),
  findings.map((type) =>
    h(
      "a",
      { class: "tag above", href: filtered({ finding: type }), title: "Show runs with this finding" },
      findingName(type),
    ),
  ),
  incomplete && h("span", "tag", "incomplete"),
  ["demo", "replay"].includes(source) &&
    h("a", { class: "tag plain above", href: filtered({ source }), title: "Show only such runs" }, source),
  scoreTags(scores),
];
