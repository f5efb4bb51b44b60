// Changes to the graph, each with its undo.

import { tool } from "../common/api.js";
import { h } from "../common/dom.js";
import { clipped, counted, number } from "../common/format.js";
import { attempt } from "../common/forms.js";
import { icon } from "../common/icons.js";
import { to } from "../common/routes.js";
import { ago, button, section, toast } from "../common/widgets.js";

const MOST_LINES = 4;

/** @param {string} title @param {{changes: Change[], note?: string}} history @param {(() => void) | false} showOlder */
export function historySection(title, { changes, note }, showOlder) {
  const undone = new Set();
  // Newest first, so an undo that was itself undone is known by the time it is reached.
  for (const change of changes) if (!undone.has(change.id)) undone.add(change.undoes);
  const items = changes.map((change) => changeItem(change, undone.has(change.id)));
  return section(
    title,
    items.length ? h("ol", "history", items) : h("p", "muted", note ?? "No changes recorded."),
    showOlder && button("Show older changes", showOlder, "link"),
  );
}

/** @param {Change} change @param {boolean} undone */
function changeItem({ id, time, tool: by, client, added, removed, undoes, runId }, undone) {
  const undo = () => attempt(async () => toast((await tool("undo_change", { changeId: id })).message));
  const what = undoes === undefined ? by.replaceAll("_", " ") : `undo of change ${undoes}`;
  const action = undone
    ? h("span", "muted push", "undone")
    : button([icon("undo"), "Undo"], undo, "link push needs-write");
  const source = [
    `#${id} · `,
    client && `${clipped(client, 60)} · `,
    ago(time),
    runId && [" · ", h("a", { href: to.run(runId) }, "open the run")],
  ];
  return h(
    "li",
    "",
    h("div", "line", h("b", "clip", what), action),
    h("p", "muted", source),
    lines(removed, "removed"),
    lines(added, "added"),
  );
}

/** @param {ChangePart} part @param {"added" | "removed"} look */
function lines({ entities = [], observations = [], relations = [], omitted = 0 }, look) {
  const link = (/** @type {string} */ name) => h("a", { href: to.memory(name) }, clipped(name, 80));
  const all = [
    ...entities.map((entity) => [
      link(entity.name),
      ` (${clipped(entity.entityType, 40)}, ${counted(entity.observations.length, "fact")})`,
    ]),
    ...observations.flatMap((each) =>
      each.observations.map((text) => [link(each.entityName), `: ${clipped(text, 200)}`]),
    ),
    ...relations.map((relation) => [link(relation.from), ` ${clipped(relation.relationType, 40)} `, link(relation.to)]),
  ];
  const left = Math.max(0, all.length - MOST_LINES) + omitted;
  return [...all.slice(0, MOST_LINES), ...(left ? [`and ${number(left)} more`] : [])].map((line) =>
    h("p", `diff ${look}`, h("span", "unseen", `${look} `), line),
  );
}
