// The models, tools, failures and other groups that stand out, each row a link to its runs.

import { h } from "../common/dom.js";
import { compact, costOf, decimal, duration, number, totalTokens } from "../common/format.js";
import { ago, kindIcon, splitNodeId } from "../common/widgets.js";

/**
 * @typedef {object} Ranking
 * @property {(row: StatsRow) => Child} name
 * @property {(row: StatsRow) => number} size What the bar behind a name shows.
 * @property {[string, (row: StatsRow) => Child][]} columns
 */

/** @param {number | null} ms */
const time = (ms) => ms !== null && duration(ms);
/** @param {StatsRow} row */
const cost = (row) => costOf(row) || h("span", "muted", row.unpricedCalls ? "no price" : "–");
/** @param {number} count */
const bad = (count) => h("span", count ? "problem" : "muted", number(count));
/** @param {string} kind @returns {Ranking["name"]} */
const named = (kind) => (row) => [kindIcon(kind), h("span", "clip", row.key)];

/** @type {Ranking} */
export const MODELS = {
  name: named("llm"),
  size: (row) => row.costUsd ?? 0,
  columns: [
    ["Calls", (row) => compact(row.calls)],
    ["Tokens", (row) => compact(totalTokens(row.tokens))],
    ["Cost", cost],
  ],
};

/** @type {Ranking} */
export const TOOLS = {
  name: named("tool"),
  size: (row) => row.p50Ms ?? 0,
  columns: [
    ["Calls", (row) => compact(row.calls)],
    ["Failed", (row) => bad(row.errors)],
    ["p95", (row) => time(row.p95Ms)],
    ["Median", (row) => time(row.p50Ms)],
  ],
};

/** @type {Ranking} */
export const FAILURES = {
  name: ({ nodeId = "", errorName = "", message = "", new: isNew, notes = [] }) => [
    kindIcon(splitNodeId(nodeId).kind),
    h(
      "span",
      { class: "clip", title: message },
      splitNodeId(nodeId).name,
      " ",
      h("span", "muted", !message.startsWith(errorName) && `${errorName}: `, message),
    ),
    isNew && h("span", { class: "tag", title: "It first happened in these runs" }, "new"),
    notes.length > 0 && h("span", { class: "tag plain above", title: notes.join("\n") }, "has notes"),
  ],
  size: (row) => row.calls,
  columns: [
    ["First", (row) => row.firstSeen && ago(row.firstSeen)],
    ["Last", (row) => row.lastSeen && ago(row.lastSeen)],
    ["Times", (row) => compact(row.calls)],
  ],
};

/** Whole runs by app, user, conversation or label. @param {Stats} stats @returns {Ranking} */
export const groups = ({ total }) => ({
  name: (row) => (row.key === null ? h("span", "muted", "None") : h("span", "clip", row.title ?? row.key)),
  size: (row) => row.costUsd ?? 0,
  columns: [
    ["Runs", (row) => compact(row.runs)],
    ["Failed", (row) => bad(row.failedRuns)],
    ["Median", (row) => time(row.p50Ms)],
    ...Object.keys(total.scores ?? {})
      .slice(0, 3)
      .map(
        (name) =>
          /** @type {Ranking["columns"][0]} */ ([name, ({ scores = {} }) => name in scores && decimal(scores[name])]),
      ),
    ["Cost", cost],
  ],
});

/** @param {StatsRow[]} rows @param {Ranking} ranking @param {(row: StatsRow) => string} link */
export function rankingTable(rows, { name, size, columns }, link) {
  const largest = Math.max(0, ...rows.map(size));
  const body = rows
    .toSorted((a, b) => size(b) - size(a))
    .map((row) =>
      h(
        "tr",
        { key: row.key },
        h(
          "td",
          { style: { "--share": largest ? size(row) / largest : 0 } },
          h("a", { class: "whole line", href: link(row) }, name(row)),
        ),
        columns.map(([, cell]) => h("td", "figure", cell(row))),
      ),
    );
  const head = h(
    "tr",
    "",
    h("th", "", h("span", "unseen", "Name")),
    columns.map(([title]) => h("th", "figure clip", title)),
  );
  return h("table", "ranking", h("thead", "", head), h("tbody", "", body));
}
