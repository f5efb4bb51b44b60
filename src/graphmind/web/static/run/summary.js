// What to know about a run before choosing a node: what failed, what stands out, and where it all went.

import { h } from "../common/dom.js";
import { compact, counted, dollars, duration, moment, number, totalTokens } from "../common/format.js";
import { icon } from "../common/icons.js";
import { to } from "../common/routes.js";
import { copyButton, nodeLink, section, stats, statusBadge } from "../common/widgets.js";

const MOST_FAILURES = 5;
const MOST_SHARES = 8;
/** @type {Record<string, string>} */
const FINDING_ICONS = { loop: "retry", redacted: "lock" };

/** @param {Run} run */
export const runName = (run) => run.name || run.app;

/** @param {Run} run @param {Step[]} steps */
export function runHead(run, steps) {
  const tokens = totalTokens(run.tokens);
  const soFar = steps.reduce((end, step) => Math.max(end, step.start + step.length), 0);
  const unpriced = run.unpricedCalls
    ? `Leaves out ${counted(run.unpricedCalls, "model call")} with no known price`
    : undefined;
  const place = [run.app, moment(run.startedAt), run.source !== "live" && run.source].filter(Boolean).join(" · ");
  const id = [h("code", { class: "clip", title: run.id }, run.id), copyButton("run id", () => run.id)];
  return [
    h(
      "div",
      "run-title",
      h("div", "line", h("h1", { class: "clip", title: runName(run) }, runName(run)), statusBadge(run.status)),
      h("div", "line muted", h("span", "clip", place), "·", id),
    ),
    stats([
      ["Duration", duration(run.durationMs ?? soFar)],
      ["Executions", number(steps.length)],
      [
        "Tokens",
        tokens && compact(tokens),
        `${number(run.tokens?.inputTokens ?? 0)} in, ${number(run.tokens?.outputTokens ?? 0)} out`,
      ],
      ["Cost", run.costUsd !== undefined && `${dollars(run.costUsd)}${unpriced ? "+" : ""}`, unpriced],
    ]),
  ];
}

/** @param {Run} run */
export function runWarnings(run) {
  const warnings = [
    run.incomplete && "This run is incomplete: the recorder could not keep up, and dropped some executions.",
    run.status === "aborted" && "This run did not finish: it was cancelled, or its recorder fell silent.",
  ];
  return warnings.map((text) => text && h("p", "banner warning", icon("error"), text));
}

/** @param {Timeline} timeline */
export function failures({ run, nodes }) {
  const failing = nodes.filter((node) => node.errorCount);
  const cards = failing
    .slice(0, MOST_FAILURES)
    .map(({ nodeId, name, errorCount = 0, errorMessage }) =>
      h(
        "a",
        { class: "error-card", href: to.node(run.id, nodeId) },
        h(
          "header",
          "",
          icon("error"),
          h("b", "clip", `${name} failed${errorCount > 1 ? ` ${number(errorCount)} times` : ""}`),
          h("span", "push"),
          "Inspect",
          icon("right"),
        ),
        h("p", "text", errorMessage),
      ),
    );
  const more =
    failing.length > MOST_FAILURES &&
    h("p", "muted", `${counted(failing.length - MOST_FAILURES, "more node")} failed. Press E to go through them.`);
  return (
    failing.length > 0 &&
    section(run.status === "ok" ? "Handled failures" : failing.length > 1 ? "Failures" : "Failure", cards, more)
  );
}

/** @param {Timeline} timeline */
export function insights({ run, nodes, findings }) {
  const found = findings.map(({ type, nodeId, message }) =>
    h(
      "li",
      `finding-${type}`,
      icon(FINDING_ICONS[type] ?? type),
      h("span", "", h("a", { href: to.node(run.id, nodeId) }, nodeId), message.slice(nodeId.length)),
    ),
  );
  return [
    found.length > 0 && section("Findings", h("ul", "findings", found)),
    shares("Tokens by node", run, nodes, (node) => totalTokens(node.tokens), compact),
    shares("Cost by node", run, nodes, (node) => node.costUsd ?? 0, dollars),
    !!run.unpricedCalls &&
      h("p", "muted", `${counted(run.unpricedCalls, "model call")} with no known price, and so no cost.`),
    run.conversationId && section("Conversation", h("code", "text", run.conversationId)),
  ];
}

/**
 * @param {string} title
 * @param {Run} run
 * @param {RunNode[]} nodes
 * @param {(node: RunNode) => number} amount
 * @param {(amount: number) => string} written
 */
function shares(title, run, nodes, amount, written) {
  const ranked = nodes.filter(amount).sort((a, b) => amount(b) - amount(a));
  const sum = (/** @type {RunNode[]} */ some) => some.reduce((total, node) => total + amount(node), 0);
  const [total, rest] = [sum(ranked), ranked.slice(MOST_SHARES)];
  /** @param {Child} label @param {number} part */
  const row = (label, part) =>
    h(
      "li",
      "",
      label,
      h("span", { class: "meter", style: { "--share": part / total } }),
      h("span", "figure", written(part)),
      h("span", "figure muted", `${Math.round((100 * part) / total)}%`),
    );
  const rows = ranked
    .slice(0, MOST_SHARES)
    .map((node) => row(nodeLink(node.nodeId, to.node(run.id, node.nodeId)), amount(node)));
  return (
    total > 0 &&
    section(
      title,
      h("ul", "shares", rows, rest.length > 0 && row(h("span", "muted", counted(rest.length, "other")), sum(rest))),
    )
  );
}
