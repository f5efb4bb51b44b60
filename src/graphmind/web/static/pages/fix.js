// What worked last time: the call that failed, the steps that made the difference, and the call that succeeded.

import { h } from "../common/dom.js";
import { to } from "../common/routes.js";
import { ago, splitNodeId } from "../common/widgets.js";

/** @param {Fix} fix */
export function fixSection(fix) {
  /** @param {string} look @param {Child} label @param {string} input */
  const row = (look, label, input) => h("li", look, h("span", "clip", label), h("code", "", input));
  /** @param {FixCall} call @param {string} text */
  const link = ({ runId, nodeId, instanceId }, text) => h("a", { href: to.node(runId, nodeId, instanceId) }, text);
  const between = fix.between.map((call) => row("between", link(call, splitNodeId(call.nodeId).name), call.input));
  return h(
    "section",
    { class: "section fix", "aria-label": "What worked last time" },
    h("h3", "", "What worked last time", h("span", "push", ago(fix.at))),
    h("ol", "", row("failed", "Failed", fix.failedInput), between, row("worked", link(fix, "Succeeded"), fix.input)),
  );
}
