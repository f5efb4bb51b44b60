// What the memory holds about a node and its failure, a box to add to it, and what worked last time.

import { get, tool } from "../common/api.js";
import { h } from "../common/dom.js";
import { addForm, lockedHint } from "../common/forms.js";
import { to } from "../common/routes.js";
import { server } from "../common/server.js";
import { kept, update } from "../common/update.js";
import { messageOf } from "../common/widgets.js";
import { longText } from "../payload/text.js";
import { fixSection } from "./fix.js";

/** @typedef {{runId: string, instanceId: string}} FailureIn */

/** Returns a function that draws a node's notes, if it failed or has notes from an earlier failure. */
export function notesOfNodes() {
  /** @type {Map<string, ReturnType<typeof notesSection>>} */
  const sections = new Map();
  /** @param {Run} run @param {RunNode} node @param {string} [instanceId] An execution in which a failure arose. */
  return (run, node, instanceId) => {
    const subject = `${run.app} ${node.nodeId}`;
    const section = sections.get(subject) ?? notesSection(run.app, node);
    sections.set(subject, section);
    section.refresh(!!node.errorCount, instanceId === undefined ? undefined : { runId: run.id, instanceId });
    return kept(`notes ${subject}`, () => section.element);
  };
}

/** @param {string} app @param {RunNode} node */
function notesSection(app, { nodeId, name }) {
  const element = h("section", { class: "section", "aria-label": `Notes on ${name}`, hidden: true });
  const onlyThis = h("input", { type: "checkbox" });
  /** @type {{entity: string, notes: string[]}} */
  let answer = { entity: "", notes: [] };
  /** @type {FailureIn | undefined} */
  let failure;
  /** @type {KnownFailure | undefined} */
  let known;
  let [revision, problem] = ["", ""];

  /** @param {string} text */
  async function add(text) {
    const entity =
      failure && onlyThis.checked
        ? (await get("failure", failure)).noteEntity
        : (await get("notes", { app, nodeId })).entity;
    await tool("remember", { entityName: entity, entityType: "lesson", facts: [text], scope: "project" });
  }

  /** @param {boolean} failed */
  function draw(failed) {
    const { notes } = answer;
    const own = (known?.notes ?? []).filter((note) => !notes.includes(note));
    const entity = known && own.length ? known.noteEntity : answer.entity;
    element.hidden &&= !failed && !notes.length;
    update(
      element,
      known?.workedLastTime && fixSection(known.workedLastTime),
      h(
        "h3",
        "",
        "Notes",
        notes.length + own.length > 0 && h("a", { class: "push", href: to.memory(entity, nodeId) }, "Open in memory"),
      ),
      h(
        "ul",
        "notes",
        own.map((note) => h("li", { key: note }, h("span", "tag", "this failure"), longText(note))),
        notes.map((note) => h("li", { key: note }, longText(note))),
      ),
      h("p", "problem", problem),
      kept("form", () => addForm(`note ${app} ${nodeId}`, "Leave a note for the next time this fails", add)),
      failure && kept("scope", () => h("label", "line note-scope needs-write", onlyThis, "Only for this failure")),
      lockedHint(),
    );
  }

  /** @param {boolean} failed @param {FailureIn} [failureIn] */
  async function refresh(failed, failureIn) {
    if (JSON.stringify(failureIn) !== JSON.stringify(failure)) [failure, known] = [failureIn, undefined];
    draw(failed);
    // A call that succeeds later changes what is known of a failure.
    const wanted = JSON.stringify([server.revisions.memory, failure && [failure, server.revisions.runs]]);
    if (revision === wanted) return;
    revision = wanted;
    try {
      const latest = await Promise.all([get("notes", { app, nodeId }), failure && get("failure", failure)]);
      if (wanted === revision) [answer, known, problem] = [...latest, ""];
    } catch (error) {
      [revision, problem] = ["", messageOf(error)];
    }
    draw(failed);
  }
  return { element, refresh };
}
