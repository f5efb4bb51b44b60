// Paused calls, at the top of every page until someone decides about them.

import { post } from "../common/api.js";
import { h } from "../common/dom.js";
import { clipped, counted } from "../common/format.js";
import { attempt, field, formDialog, infoDialog, singleClick, submitButton } from "../common/forms.js";
import { icon } from "../common/icons.js";
import { PAYLOAD_FIELDS, parseExact, stringify } from "../common/json.js";
import { to } from "../common/routes.js";
import { server } from "../common/server.js";
import { kept, update } from "../common/update.js";
import { ago, button, messageOf, nodeLink, splitNodeId, toast } from "../common/widgets.js";
import { errorCard, payloadSection, stackSection } from "../payload/payload.js";
import { POINTS } from "./breakpoints.js";

const TITLE_MARK = "⏸ Paused · ";
const MOST_ROWS = 50;
/** Stepping is done by clicking on one spot, so only a real double click is ignored. */
const DOUBLE_CLICK_MS = 500;

/** @param {Pause} pause @param {string} action @param {unknown} [output] */
async function resume(pause, action, output) {
  const { pending } = await post("debug/resume", { pauseId: pause.id, action, output });
  // After the dialog has closed, which would take a toast with it.
  if (pending) setTimeout(toast, 0, "The program has not taken the decision yet. It may be stopped or busy.", true);
}

/** With one key, step mode is a matter of tapping. */
export function continueFirst() {
  const [first] = server.debugging.pauses;
  if (first) attempt(() => resume(first, "continue"));
}

export function pausesBar() {
  const element = h("section", { class: "pauses", role: "alert", "aria-label": "Paused calls", hidden: true });
  /** The last decision, whose button gets the focus back when the call pauses again. @type {[Pause, string] | undefined} */
  let last;

  /** @param {Pause} pause @param {string} action */
  function decide(pause, action) {
    last = action === "abort" ? undefined : [pause, action];
    attempt(() => resume(pause, action));
  }

  /** @param {Pause[]} pauses */
  function restoreFocus(pauses) {
    if (!last || pauses.some(({ id }) => id === last?.[0].id)) return;
    const [before, action] = last;
    const place = pauses.findIndex(
      ({ runId, nodeId }) => runId === before.runId && (action !== "retry" || nodeId === before.nodeId),
    );
    if (place < 0) return;
    last = undefined;
    const target = /** @type {NodeListOf<HTMLElement>} */ (element.querySelectorAll(`.does-${action}`))[place];
    if (document.activeElement === document.body) target?.focus();
  }

  function draw() {
    // A server that is gone pauses nothing.
    const pauses = server.problem ? [] : server.debugging.pauses;
    element.hidden = !pauses.length;
    const rows = pauses.slice(0, MOST_ROWS).map((pause) => kept(pause.id, () => row(pause, decide)));
    const continueAll = () => attempt(() => Promise.all(pauses.map((pause) => resume(pause, "continue"))));
    const total = [
      counted(pauses.length, "call"),
      " paused",
      pauses.length > MOST_ROWS && `, the first ${MOST_ROWS} shown`,
    ];
    update(
      element,
      h("div", "pause-rows", rows),
      pauses.length > 1 &&
        h("div", "pause", h("b", "", total), button("Continue all", singleClick(continueAll), "push")),
    );
    restoreFocus(pauses);
    document.title = (pauses.length ? TITLE_MARK : "") + document.title.replace(TITLE_MARK, "");
  }
  return { element, draw };
}

/** @param {Pause} pause @param {(pause: Pause, action: string) => void} decide */
function row(pause, decide) {
  const { runId, nodeId, instanceId, point, app, since, error } = pause;
  const does = (/** @type {string} */ action) => () => decide(pause, action);
  const gist = error ? `${error.name}: ${error.message}` : stringify(point === "after" ? pause.output : pause.input);
  return h(
    "div",
    "pause",
    icon("paused"),
    h("b", "", `Paused ${POINTS[point]}`),
    nodeLink(nodeId, to.node(runId, nodeId, instanceId)),
    (pause.attempt ?? 0) > 1 && h("span", "tag", `attempt ${pause.attempt}`),
    h("span", "muted clip", `${app} · `, ago(since)),
    h(
      "button",
      { class: "gist clip", title: "Show the whole call", onclick: () => inspect(pause) },
      clipped(gist, 300),
    ),
    h(
      "div",
      "actions",
      button([icon("play"), "Continue"], singleClick(does("continue"), DOUBLE_CLICK_MS), "primary does-continue"),
      button([icon("retry"), "Retry"], singleClick(does("retry"), DOUBLE_CLICK_MS), "does-retry"),
      button([icon("inject"), "Inject…"], () => inject(pause)),
      button([icon("aborted"), "Abort"], singleClick(does("abort"))),
    ),
  );
}

/** A payload of a paused call, which is not on record yet. @param {string} title @param {unknown} payload */
function pausedPayload(title, payload) {
  const element = h("div", "", payloadSection(title, payload));
  post("content", { payload }, { exact: PAYLOAD_FIELDS }).then(
    (content) => update(element, payloadSection(title, payload, { content })),
    () => {}, // It stays as JSON.
  );
  return element;
}

/** @param {Pause} pause */
function inspect({ nodeId, error, input, output }) {
  infoDialog(
    `${splitNodeId(nodeId).name} is paused`,
    error && errorCard(error),
    pausedPayload("Input", input),
    output != null && pausedPayload("Output", output),
    error?.stack && stackSection(error.stack),
  );
}

/** @param {Pause} pause */
function inject(pause) {
  const { nodeId, error, input, output, appends } = pause;
  const start = output == null || appends ? "" : stringify(output, "  ");
  const box = h(
    "textarea",
    { class: "code", rows: 5, required: true, autofocus: true, spellcheck: "false", placeholder: '{"ok": true}' },
    start,
  );
  const fields = [
    error && errorCard(error),
    pausedPayload("Input", input),
    appends && output != null && pausedPayload("Yielded so far", output),
    field(appends ? "A value to add after what it has yielded, as JSON" : "The result to use instead, as JSON", box),
    start.includes("[redacted]") &&
      h("p", "callout", icon("lock"), "Masked fields that you leave as they are keep their real values."),
  ];
  formDialog(`Inject a result for ${splitNodeId(nodeId).name}`, fields, submitButton("Inject and continue"), async () =>
    resume(pause, "inject", readJson(box.value)),
  );
}

/** @param {string} text */
function readJson(text) {
  try {
    return parseExact(text);
  } catch (error) {
    throw new Error(`That is not JSON; plain text needs double quotes around it. ${messageOf(error)}`);
  }
}
