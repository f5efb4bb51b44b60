// What the memory holds about a node and its failure, a box to add to it, and what worked last time.

import { get } from "../common/api.js";
import { h } from "../common/dom.js";
import { form, lockedHint, sentenceBox, submitButton } from "../common/forms.js";
import { to } from "../common/routes.js";
import { server } from "../common/server.js";
import { kept, update } from "../common/update.js";
import { messageOf } from "../common/widgets.js";
import { fileChoice } from "../memory/files.js";
import { scopeTag } from "../memory/names.js";
import { write } from "../memory/writes.js";
import { longText } from "../payload/text.js";
import { fixSection } from "./fix.js";

/** @typedef {{runId: string, instanceId: string}} FailureIn */

/**
 * One for each failure, so that a draft stays with its own and with its choices, also after a look at another page.
 * @type {Map<string, ReturnType<typeof notesSection>>}
 */
const sections = new Map();

/** Returns a function that draws a node's notes, if it failed or has notes from an earlier failure. */
export function notesOfNodes() {
  for (const [subject, section] of sections) if (!section.hasDraft()) sections.delete(subject);
  /** @param {Run} run @param {RunNode} node @param {string} [instanceId] An execution in which a failure arose. */
  return (run, node, instanceId) => {
    const failure = instanceId === undefined ? undefined : { runId: run.id, instanceId };
    const subject = JSON.stringify([run.app, node.nodeId, failure]);
    const section = sections.get(subject) ?? notesSection(run.app, node, failure);
    sections.set(subject, section);
    section.refresh(!!node.errorCount);
    return kept(`notes ${subject}`, () => section.element);
  };
}

/** @param {string} app @param {RunNode} node @param {FailureIn | undefined} failure */
function notesSection(app, { nodeId, name }, failure) {
  const element = h("section", { class: "section", "aria-label": `Notes on ${name}`, hidden: true });
  const draft = sentenceBox("Leave a note for the next time this fails");
  const [onlyThis, file] = [h("input", { type: "checkbox" }), fileChoice("project")];
  const choices = h(
    "div",
    "note-choices",
    failure && h("label", "line", onlyThis, "Only for this failure"),
    file.element,
  );
  const addForm = form("inline-form needs-write", add, draft, submitButton("Add", ""), choices);
  /** @type {{entity: string, notes: string[], personal: string[]}} */
  let answer = { entity: "", notes: [], personal: [] };
  /** @type {KnownFailure | undefined} */
  let known;
  let [revision, problem] = ["", ""];

  async function add() {
    const [text, scope] = [draft.value, file.scope()];
    const entityName = onlyThis.checked
      ? (await get("failure", failure)).noteEntity
      : (await get("notes", { app, nodeId })).entity;
    await write("remember", scope, { entityName, entityType: "lesson", facts: [text] });
    // Typing may have gone on meanwhile.
    if (draft.value.startsWith(text)) draft.value = draft.value.slice(text.length);
  }

  /** @param {boolean} failed */
  function draw(failed) {
    const { notes, personal } = answer;
    const own = (known?.notes ?? []).filter((note) => !notes.includes(note));
    const entity = known && own.length ? known.noteEntity : answer.entity;
    const item = (/** @type {string} */ note) =>
      h(
        "li",
        { key: note },
        own.includes(note) && h("span", "tag", "this failure"),
        personal.includes(note) && scopeTag("personal"),
        longText(note),
      );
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
      h("ul", "notes", [...own, ...notes].map(item)),
      h("p", "problem", problem),
      kept("form", () => addForm),
      lockedHint(),
    );
  }

  /** @param {boolean} failed */
  async function refresh(failed) {
    draw(failed);
    // A call that succeeds later changes what is known of a failure.
    const wanted = JSON.stringify([server.revisions.memory, failure && server.revisions.runs]);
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
  return { element, refresh, hasDraft: () => !!draft.value };
}
