// A run: graph and timeline beside a panel for the summary or the selected node. It knows no server, so that an
// exported page can use it too.

import { h } from "../common/dom.js";
import { update } from "../common/update.js";
import { changed, go, here, to } from "../common/routes.js";
import { serial } from "../common/serial.js";
import { splitter } from "../common/splitter.js";
import { button, notice, reasonOf, searchBox, segmented } from "../common/widgets.js";
import { detailView } from "./detail.js";
import { nodeGraph, plannedNodes } from "./graph.js";
import { nodeHead } from "./node.js";
import { readExecutions, executionsOf } from "./executions.js";
import { replaySection } from "./replay.js";
import { scoresSection } from "./scores.js";
import { context, declinedCalls, failures, insights, runHead, runName, runWarnings } from "./summary.js";
import { timelineView } from "./timeline.js";
import { revealSelected, transcriptView } from "./transcript.js";

/** @type {[string, string][]} */
const VIEWS = [
  ["", "Timeline"],
  ["transcript", "Transcript"],
];
const inTranscript = () => here().query.view === "transcript";
/** The address, whatever the view. */
const place = () => changed({ view: null });
const showView = (/** @type {string} */ view) => go(changed({ view }));

/**
 * @typedef {object} Host
 * @property {boolean} [standalone] The page has only this run.
 * @property {DetailLoader} loadDetail
 * @property {() => Promise<Transcript>} loadTranscript
 * @property {() => string} [revision] Changes when the store does.
 * @property {(run: Run) => Child} actions Buttons for the run's head.
 * @property {(run: Run, node: RunNode, failureIn?: string) => Child} [notes]
 * @property {(run: Run, node: RunNode, pausable: boolean) => Child} [nodeControls]
 * @property {(run: Run, node: RunNode) => boolean} [hasBreakpoint]
 * @property {() => RunList | undefined} [replays] This run's latest.
 * @property {() => Pause[]} [pauses] This run's.
 */

/** @param {Host} host */
export function runView(host) {
  const [head, warnings, panelHead] = [h("header", "run-head"), h("div"), h("div", "panel-head")];
  const [summary, transcript] = [h("div", "summary"), h("div", "transcript-pane")];
  const graph = nodeGraph();
  const timeline = timelineView(select);
  const detail = detailView(host.loadDetail);
  const filter = searchBox("Filter executions", timeline.filter, 50);
  const body = h("div", "panel-body", summary, detail.element);
  const panel = h("aside", { class: "panel", "aria-label": "Details" }, panelHead, body);
  const failureButton = button(["Next failure", h("kbd", "", "E")], nextFailure);
  const viewChoice = h("div");
  const toolbar = h(
    "div",
    "toolbar",
    viewChoice,
    filter.element,
    h("span", "push"),
    failureButton,
    button(["Graph", h("kbd", "", "G")], toggleGraph, "graph-toggle"),
  );
  const columns = h(
    "div",
    "columns",
    h("div", "run-main", toolbar, graph.element, splitter(graph.element, "bottom"), timeline.element, transcript),
    splitter(panel, "left"),
    panel,
  );
  const element = h("div", "run", head, warnings, columns);

  /** @type {Timeline} */
  let data;
  /** @type {Execution[]} */
  let executions = [];
  /** @type {Execution | undefined} */
  let selected;
  /** @type {string | undefined} */
  let shownAddress;
  /** The execution that the transcript was last scrolled to. @type {string | undefined} */
  let revealed;
  /** The furthest entry of the transcript that was selected. */
  let reached = 0;

  /** @param {Execution} execution @param {boolean} byKey */
  function select(execution, byKey) {
    go(to.node(data.run.id, execution.node.nodeId, execution.id), byKey && !!selected);
  }

  function nextFailure() {
    const after = selected ? executions.indexOf(selected) : -1;
    const next =
      executions.find((execution, place) => execution.failureArose && place > after) ??
      executions.find((execution) => execution.failureArose);
    // It may be selected already, and out of sight.
    revealed = undefined;
    if (next === selected) draw();
    else if (next) select(next, true);
  }

  function toggleGraph() {
    graph.element.hidden = !graph.element.hidden;
  }

  /** The transcript, and the state of the run that it was read for. @type {{state: string, read: Transcript} | undefined} */
  let cached;
  const drawTranscript = serial(async () => {
    // Messages may be logged after their execution, so only a quiet store means an unchanged transcript.
    const state = host.revision?.() ?? "";
    try {
      if (cached?.state !== state) cached = { state, read: await host.loadTranscript() };
      const link = (/** @type {TranscriptEntry} */ entry) => to.node(data.run.id, entry.nodeId, entry.instanceId);
      reached = Math.max(
        reached,
        cached.read.entries.findLastIndex((entry) => entry.instanceId === selected?.id),
      );
      update(transcript, transcriptView(cached.read, { link, selected: selected?.id, reached }));
      if (revealed !== selected?.id) revealSelected(transcript);
      revealed = selected?.id;
    } catch (error) {
      if (!cached) update(transcript, h("p", "problem", reasonOf(error)));
    }
  });

  /**
   * The address decides. If it names only a node, the execution on show stays; at first, the most telling one.
   * @param {Execution[]} own
   * @param {string[]} paused
   */
  function choose(own, paused) {
    const named = here().query.execution ?? (shownAddress === place() && selected?.id);
    const tests = /** @type {((execution: Execution) => boolean)[]} */ ([
      (execution) => execution.id === named,
      (execution) => paused.includes(execution.id),
      (execution) => execution.id === data.run.firstError?.instanceId,
      (execution) => execution.failureArose,
      (execution) => execution.status !== "ok",
    ]);
    return tests.map((test) => own.find(test)).find(Boolean) ?? own[0];
  }

  function draw() {
    if (!data) return;
    const { run } = data;
    const nodeId = here().parts[2] === "node" ? here().parts[3] : undefined;
    const node = [...data.nodes, ...plannedNodes(data)].find((each) => each.nodeId === nodeId);
    const pauses = host.pauses?.() ?? [];
    const paused = pauses.map((pause) => pause.instanceId);
    const own = executionsOf(executions, nodeId);
    selected = choose(own, paused);
    const moved = shownAddress !== place();
    if (moved) body.scrollTop = 0;
    shownAddress = place();

    document.title = [node?.name, runName(run), "Graphmind"].filter(Boolean).join(" · ");
    const pausable = (/** @type {RunNode} */ each) => !data.unpausable?.includes(each.nodeId);
    const hasBreakpoint = (/** @type {RunNode} */ each) => pausable(each) && !!host.hasBreakpoint?.(run, each);
    element.dataset.view = inTranscript() ? "transcript" : "timeline";
    update(viewChoice, segmented("View", VIEWS, here().query.view ?? "", showView));
    if (inTranscript()) drawTranscript();
    else revealed = undefined;
    graph.show(data, executions, { selected: nodeId, paused: pauses.map((pause) => pause.nodeId), hasBreakpoint });
    timeline.show(
      executions,
      { selected, paused },
      executions.find((execution) => execution.failureArose),
    );
    update(
      panelHead,
      node && [
        nodeHead(run.id, node, own, selected, paused.includes(selected?.id)),
        host.nodeControls?.(run, node, pausable(node)),
      ],
    );

    summary.hidden = nodeId !== undefined;
    /** @param {RunNode} of @param {string} [failureIn] */
    const notes = (of, failureIn) => host.notes?.(run, of, failureIn);
    const failureIn = selected?.failureArose ? selected.id : undefined;
    update(
      summary,
      !summary.hidden && [
        failures(data, notes),
        declinedCalls(run, executions),
        scoresSection(data.scores),
        insights(data),
        replaySection(data, host.replays?.()),
        context(run, !host.standalone),
      ],
    );
    detail.show(selected, () => (node ? notes(node, failureIn) : summary.hidden && unknownNode(run, nodeId)));
    // On a narrow screen the panel lies above the timeline, out of sight of whoever chose a row.
    if (moved && node) element.scrollTop = 0;
  }

  return {
    element,
    moved: draw,
    /** @param {Timeline} latest */
    show(latest) {
      [data, executions] = [latest, readExecutions(latest)];
      update(head, runHead(data.run, executions), h("div", "actions", host.actions(data.run)));
      update(warnings, runWarnings(data.run, executions));
      failureButton.hidden = !data.run.errorCount;
      draw();
    },
    keys: {
      j: () => timeline.move(1),
      k: () => timeline.move(-1),
      e: nextFailure,
      g: toggleGraph,
      v: () => showView(inTranscript() ? "" : "transcript"),
      "/": filter.focus,
      Escape: () => data && go(to.run(data.run.id)),
    },
  };
}

/** @param {Run} run @param {string | undefined} nodeId */
function unknownNode(run, nodeId) {
  const why = h(
    "p",
    "",
    "This run has no node ",
    h("code", "text", nodeId),
    run.status === "running" ? " so far." : ".",
  );
  return notice("search", "No such node", why, h("a", { class: "button", href: to.run(run.id) }, "Show the summary"));
}
