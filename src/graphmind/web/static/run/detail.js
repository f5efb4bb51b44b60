// One execution in full.

import { h } from "../common/dom.js";
import { duration, moment, number, totalTokens } from "../common/format.js";
import { icon } from "../common/icons.js";
import { serial } from "../common/serial.js";
import { kept, update } from "../common/update.js";
import { reasonOf, stats } from "../common/widgets.js";
import { errorCard, payloadSection, stackSection } from "../payload/payload.js";
import { followingStream } from "../payload/text.js";
import { folded } from "../payload/tree.js";
import { DECLINED } from "./executions.js";

/** @param {DetailLoader} loadDetail */
export function detailView(loadDetail) {
  const [element, payloads] = [h("div", "execution"), h("div")];
  /** @type {Execution | undefined} */
  let wanted;
  /** @type {() => Child} */
  let extras = () => null;
  /** @type {Detail | undefined} */
  let detail;
  /** @type {Detail | undefined} */
  let drawn;
  /** Whether it was still running when it was opened. Its output then stays where it was watched. */
  let watched = false;

  /** @param {Execution} execution */
  function draw(execution) {
    const shown = detail;
    update(element, shown && [head(shown, execution), extras(), kept("payloads", () => payloads)]);
    // Payloads may be large, and most refreshes are for the sake of other executions.
    if (!shown || shown === drawn) return;
    if (shown.instanceId !== drawn?.instanceId) watched = shown.status === "running";
    drawn = shown;
    followingStream(payloads, () => update(payloads, payloadSections(shown, watched)));
  }

  const load = serial(async () => {
    const execution = wanted;
    if (!execution) return update(element, extras());
    const same = detail?.instanceId === execution.id;
    // A finished execution is final, but its messages may be logged later.
    const final = same && detail?.status === execution.status && execution.status !== "running";
    try {
      element.ariaBusy = String(!same);
      if (!final || detail?.input == null || detail.output == null) detail = await loadDetail(execution.id);
      if (execution.id === wanted?.id) draw(execution);
    } catch (error) {
      if (!same) update(element, h("p", "problem", reasonOf(error)));
    }
    element.ariaBusy = "false";
  });

  /** @param {Execution | undefined} execution @param {() => Child} [afterError] What to show between the error and the input. */
  function show(execution, afterError = () => null) {
    [wanted, extras] = [execution, afterError];
    load();
  }
  return { element, show };
}

/** @param {Detail} detail @param {Execution} execution */
function head(detail, execution) {
  const { error, status, releasedUndecided } = detail;
  const { declined } = execution;
  const remark = status === "ok" ? "then recovered" : !execution.failureArose && "passed on from a call below";
  return [
    figures(detail),
    releasedUndecided &&
      h(
        "p",
        "callout",
        icon("paused"),
        "This call was paused, and went on with nobody's decision because the server was gone.",
      ),
    declined && h("p", "callout", icon("aborted"), `This call did not run, because ${DECLINED[declined]}.`),
    error && errorCard(error, remark),
  ];
}

/** @param {Detail} detail @param {boolean} watched */
function payloadSections(detail, watched) {
  const { instanceId, input, output, inputContent, outputContent, error, attributes, status, injected } = detail;
  const running = status === "running";
  const mark = () =>
    injected && h("span", { class: "tag injected", title: "Given by hand, in place of the real result" }, "injected");
  const stream = running ? "growing" : watched && !injected ? "grown" : undefined;
  const given = payloadSection("Input", input, { content: inputContent });
  const answered =
    (output != null || !(running || error)) &&
    payloadSection("Output", output, { content: outputContent, mark, stream });
  return h(
    "div",
    { key: instanceId },
    // The input of a model call would push its stream out of sight.
    watched ? [answered, given] : [given, answered],
    error?.stack && stackSection(error.stack),
    attributes != null && folded("Attributes", attributes),
  );
}

/** @param {Detail} detail */
function figures({
  startedAt,
  durationMs,
  durationAtLeast,
  heldMs,
  model,
  usage,
  attempt,
  finishReason,
  timeToFirstTokenMs,
}) {
  const tokens = usage && `${number(usage.inputTokens)} in · ${number(usage.outputTokens)} out`;
  return stats([
    ["Started", moment(startedAt), startedAt],
    ["Took", durationMs !== null && `${durationAtLeast ? "at least " : ""}${duration(durationMs)}`],
    ["First token", timeToFirstTokenMs !== undefined && duration(timeToFirstTokenMs)],
    ["Paused", heldMs && duration(heldMs), "Time at a breakpoint, which does not count as duration"],
    ["Attempt", attempt, "The call was retried at a breakpoint. Each attempt is an execution of its own."],
    ["Model", model],
    ["Tokens", tokens, `${number(totalTokens(usage))} in all`],
    ["Cached", usage?.cacheReadTokens && number(usage.cacheReadTokens), "Part of the input tokens"],
    ["Reasoning", usage?.reasoningTokens && number(usage.reasoningTokens), "Part of the output tokens"],
    ["Audio in", usage?.audioInputTokens && number(usage.audioInputTokens), "Part of the input tokens"],
    ["Audio out", usage?.audioOutputTokens && number(usage.audioOutputTokens), "Part of the output tokens"],
    ["Finish reason", finishReason],
  ]);
}
