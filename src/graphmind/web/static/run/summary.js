// What to know about a run before choosing a node: what failed, what stands out, and where it all went.

import { h } from "../common/dom.js";
import { compact, costOf, counted, dollars, duration, moment, number, totalTokens } from "../common/format.js";
import { icon } from "../common/icons.js";
import { to } from "../common/routes.js";
import { copyButton, nodeLink, pagedList, section, stats, statusBadge } from "../common/widgets.js";
import { DECLINED } from "./executions.js";

const MOST_FAILURES = 5;
const MOST_NODES = 8;
/** @type {Record<string, string>} */
const FINDING_ICONS = { loop: "retry", redacted: "lock", tokens: "tokens", cost: "cost", time: "time" };
const ABORTED = {
  user: "Someone aborted this run at a breakpoint.",
  silent:
    "This run did not finish: its recorder fell silent, as when a process is killed. Times end at its last sign of life.",
  cancelled: "This run was cancelled before it finished.",
};

/** @param {string} type */
export const findingName = (type) => type.replace(/[-_]|(?=[A-Z])/g, " ").toLowerCase();

/** @param {Run} run */
export const runName = (run) => run.name || run.app;

/** @param {Run} run @param {Execution[]} executions */
export function runHead(run, executions) {
  const tokens = totalTokens(run.tokens);
  const soFar = executions.reduce((end, execution) => Math.max(end, execution.start + execution.length), 0);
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
      ["Duration", `${run.durationAtLeast ? "at least " : ""}${duration(run.durationMs ?? soFar)}`],
      ["Executions", number(executions.length)],
      [
        "Tokens",
        tokens && compact(tokens),
        `${number(run.tokens?.inputTokens ?? 0)} in, ${number(run.tokens?.outputTokens ?? 0)} out`,
      ],
      ["Cost", costOf(run), unpriced],
    ]),
  ];
}

/** @param {Run} run @param {Execution[]} executions */
export function runWarnings(run, executions) {
  const released = executions.filter((execution) => execution.releasedUndecided).length;
  const warnings = [
    run.incomplete && "This run is incomplete: the recorder could not keep up, and dropped some executions.",
    run.status === "aborted" && ABORTED[run.abortReason ?? "cancelled"],
    released > 0 && `${counted(released, "paused call")} went on with nobody's decision, because the server was gone.`,
  ];
  return warnings.map((text) => text && h("p", "banner warning", icon("error"), text));
}

/** The calls that were refused or cancelled. They are no failures, and usual in a chat. @param {Run} run @param {Execution[]} executions */
export function declinedCalls(run, executions) {
  const declined = executions.flatMap(({ id, node, declined: why }) =>
    why ? { key: id, link: nodeLink(node.nodeId, to.node(run.id, node.nodeId, id)), why: DECLINED[why] } : [],
  );
  const rows = pagedList("findings", declined, MOST_FAILURES, ({ key, link, why }) =>
    h("div", { key, class: "line" }, link, h("span", "muted", `because ${why}`)),
  );
  return declined.length > 0 && section("Did not run", rows);
}

/** A card for each distinct failure, with its notes. @param {Timeline} timeline @param {(node: RunNode, failureIn: string) => Child} notes */
export function failures({ run, nodes, failures }, notes) {
  const cards = pagedList(
    "failures",
    failures,
    MOST_FAILURES,
    ({ node: place, instanceId, message, count, endedRun }) => {
      const node = nodes[place];
      const { nodeId, name } = node;
      const header = h(
        "header",
        "",
        icon("error"),
        h("b", "clip", `${name} failed${count > 1 ? ` ${number(count)} times` : ""}`),
        endedRun && h("span", "tag failed", "ended the run"),
        h("span", "push"),
        "Inspect",
        icon("right"),
      );
      const card = h(
        "a",
        { class: "error-card", href: to.node(run.id, nodeId, instanceId) },
        header,
        h("p", "text", message),
      );
      return h(
        "div",
        { key: instanceId, class: "failure", role: "group", "aria-label": `Failure of ${name}` },
        card,
        notes(node, instanceId),
      );
    },
  );
  const title = run.status === "ok" ? "Handled failures" : failures.length > 1 ? "Failures" : "Failure";
  return failures.length > 0 && section(title, cards);
}

/**
 * Whose run it is, and its labels.
 * @param {Run} run @param {boolean} linked Whether there are other pages to lead to.
 */
export function context({ id, conversationId, userId, labels = {}, replayOf, project }, linked) {
  /** @param {string} name @param {string | undefined} value @param {string} href */
  const row = (name, value, href) =>
    value !== undefined && [h("dt", "clip", name), h("dd", "text", linked ? h("a", { href }, value) : value)];
  const rows = [
    row("Conversation", conversationId, to.conversation(conversationId ?? "", { turn: id })),
    row("User", userId, to.runs({ userId })),
    row("Replay of", replayOf, to.run(replayOf ?? "")),
    ...Object.entries({ ...(project && { folder: project }), ...labels }).flatMap(([name, values]) =>
      [values].flat().map((value) => row(name, value, to.runs({ where: `label.${name}=${value}` }))),
    ),
  ].filter(Boolean);
  return rows.length > 0 && section("About", h("dl", "about", rows));
}

/** @param {Timeline} timeline */
export function insights({ run, nodes, findings }) {
  const found = findings.map(({ type, nodeId, message }) =>
    h(
      "li",
      `finding-${type}`,
      icon(FINDING_ICONS[type] ?? "error"),
      h(
        "span",
        "",
        nodeId && h("a", { href: to.node(run.id, nodeId) }, nodeId),
        message.startsWith(nodeId) ? message.slice(nodeId.length) : `: ${message}`,
      ),
    ),
  );
  return [
    found.length > 0 && section("Findings", h("ul", "findings", found)),
    breakdown("Tokens by node", run, nodes, (node) => totalTokens(node.tokens), compact),
    breakdown("Cost by node", run, nodes, (node) => node.costUsd ?? 0, dollars),
    !!run.unpricedCalls &&
      h("p", "muted", `${counted(run.unpricedCalls, "model call")} with no known price, and so no cost.`),
  ];
}

/**
 * @param {string} title
 * @param {Run} run
 * @param {RunNode[]} nodes
 * @param {(node: RunNode) => number} amount
 * @param {(amount: number) => string} written
 */
function breakdown(title, run, nodes, amount, written) {
  const ranked = nodes.filter(amount).sort((a, b) => amount(b) - amount(a));
  const sum = (/** @type {RunNode[]} */ some) => some.reduce((total, node) => total + amount(node), 0);
  const [total, rest] = [sum(ranked), ranked.slice(MOST_NODES)];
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
    .slice(0, MOST_NODES)
    .map((node) => row(nodeLink(node.nodeId, to.node(run.id, node.nodeId)), amount(node)));
  return (
    total > 0 &&
    section(
      title,
      h("ul", "breakdown", rows, rest.length > 0 && row(h("span", "muted", counted(rest.length, "other")), sum(rest))),
    )
  );
}
