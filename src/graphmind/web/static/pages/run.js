// The run view on a server: live, with notes, breakpoints, downloads, comparison and deletion.

import { get, detailsOf, url } from "../common/api.js";
import { h } from "../common/dom.js";
import { counted } from "../common/format.js";
import { attempt, infoDialog } from "../common/forms.js";
import { icon } from "../common/icons.js";
import { PAYLOAD_FIELDS } from "../common/json.js";
import { to } from "../common/routes.js";
import { serial } from "../common/serial.js";
import { server } from "../common/server.js";
import { button } from "../common/widgets.js";
import { breakpointToggles, breakpointsOn } from "../debug/breakpoints.js";
import { otherRun } from "../run/other.js";
import { runView } from "../run/view.js";
import { deleteRun } from "./deletion.js";
import { notesOfNodes } from "./notes.js";
import { thumbs } from "./thumbs.js";

const REPLAYS_SHOWN = 5;

/** @param {string} runId @returns {Page} */
export function runPage(runId) {
  const notes = notesOfNodes();
  const view = runView({
    loadDetail: detailsOf(runId),
    loadTranscript: () => get("transcript", { runId }, { exact: PAYLOAD_FIELDS }),
    revision: () => server.revisions.runs,
    actions,
    notes,
    replays: () => replays,
    nodeControls: breakpointToggles,
    hasBreakpoint: (run, node) => breakpointsOn(run, node).length > 0,
    pauses: () => server.debugging.pauses.filter((pause) => pause.runId === runId),
  });
  /** @type {Run | undefined} */
  let run;
  /** @type {RunList | undefined} */
  let replays;
  // The page does not wait for them, since a filter first adds up every run that has changed.
  const loadReplays = serial(async () => {
    replays = await get("runs", { where: `replayOf=${run?.id}`, limit: REPLAYS_SHOWN }).catch(() => replays);
    if (view.element.isConnected && replays?.total) view.moved();
  });
  return {
    ...view,
    watches: ["runs", "memory", "debug"],
    live: () => run?.status === "running",
    app: () => run?.app,
    async load() {
      /** @type {Timeline} */
      const timeline = await get("timeline", { runId });
      run = timeline.run;
      if (view.element.isConnected) view.show(timeline);
      if (timeline.replayable && run.status !== "running") loadReplays();
    },
  };
}

/** @param {Run} run */
function actions(run) {
  /** @param {string} label @param {string} title @param {string} format */
  const download = (label, title, format) =>
    h(
      "a",
      { class: "button", href: url("export", { runId: run.id, format }), download: "", title },
      icon("download"),
      label,
    );
  return [
    thumbs(run),
    run.conversationId &&
      h("a", { class: "button", href: to.conversation(run.conversationId, { turn: run.id }) }, icon("prompt"), "Chat"),
    button([icon("compare"), "Compare"], () => attempt(() => chooseOther(run))),
    download("HTML", "Download one page that opens with no server", "html"),
    download("JSONL", "Download a file that `graphmind import` reads back", "jsonl"),
    deleteRun(run),
  ];
}

/** @param {Run} run */
async function chooseOther(run) {
  /** @type {RunList} */
  const { runs, total } = await get("runs", { app: run.app });
  const others = runs.filter((other) => other.id !== run.id);
  const choices = others.map((other) =>
    otherRun(other, run, { href: compareInOrder(other, run), onclick: () => dialog.close() }),
  );
  const elsewhere = [
    total > runs.length && `${counted(total - runs.length, "older run")} not shown. `,
    "Any two runs can be ticked in the list of runs.",
  ];
  const dialog = infoDialog(
    "Compare with",
    others.length ? h("div", "choices", choices) : h("p", "", `${run.app} has no other run.`),
    h("p", "muted", elsewhere),
  );
}

/** The earlier run goes on the left. @param {Run} a @param {Run} b */
export const compareInOrder = (a, b) => (a.startedAt <= b.startedAt ? to.compare(a.id, b.id) : to.compare(b.id, a.id));
