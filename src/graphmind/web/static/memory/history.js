// Changes to the graph, each with its undo.

import { tool } from "../common/api.js";
import { h } from "../common/dom.js";
import { clipped, counted, number } from "../common/format.js";
import { attempt, singleClick } from "../common/forms.js";
import { icon } from "../common/icons.js";
import { to } from "../common/routes.js";
import { ago, button, section, toast } from "../common/widgets.js";
import { followRename } from "./facts.js";
import { allScopes } from "./files.js";
import { abridged, scopeTag } from "./names.js";

/** @typedef {import("../common/api.js").ApiError} ApiError */

const MOST_LINES = 4;
/** @type {Record<string, string>} */
const TITLES = {
  create_entities: "new entity",
  create_relations: "new relation",
  add_observations: "facts added",
  delete_entities: "entity deleted",
  delete_observations: "facts deleted",
  delete_relations: "relation deleted",
  update_observation: "correction",
  rename_entity: "rename",
  undo_change: "undo",
  remember: "remembered",
  check: "mended",
};

/**
 * The last changes of each graph as one list, newest first.
 * @param {string | undefined} entityName @param {number} limit
 * @returns {Promise<Past>}
 */
export async function changesOf(entityName, limit) {
  const scopes = allScopes();
  // A history that cannot be read says why, and the graph is still shown.
  const explained = (/** @type {ApiError} */ error) =>
    error.status ? { changes: [], note: error.message } : Promise.reject(error);
  /** @type {Past[]} */
  const each = await Promise.all(
    scopes.map((scope) => tool("memory_history", { entityName, limit: limit + 1, scope }).catch(explained)),
  );
  /** @type {Change[][]} */
  const histories = each.map((past, place) => past.changes.map((change) => ({ ...change, scope: scopes[place] })));
  const changes = histories.reduce(interleaved);
  return { changes: changes.slice(0, limit), hasOlder: changes.length > limit, note: each[0].note };
}

/**
 * Two histories as one, each in its own order, with the halves of a change to both files joined.
 * @param {Change[]} shared @param {Change[]} own
 */
function interleaved(shared, own) {
  /** @type {Change[]} */
  const all = [];
  /** @param {Change} change @param {Change[]} others */
  const waits = ({ joint }, others) => !!joint && others.some((other) => other.joint === joint);
  while (shared.length && own.length) {
    const [a, b] = [shared[0], own[0]];
    if (a.joint && a.joint === b.joint) all.push({ ...shared.splice(0, 1)[0], half: own.shift() });
    else all.push(...(waits(a, own) || (!waits(b, shared) && b.time > a.time) ? own : shared).splice(0, 1));
  }
  return [...all, ...shared, ...own];
}

/** @param {string} title @param {Past} past @param {() => void} showOlder */
export function historySection(title, { changes, note, hasOlder }, showOlder) {
  const undone = new Set();
  // Newest first, so an undo that was itself undone is known by the time it is reached.
  for (const { scope, id, undoes } of changes.flatMap((change) => [change, change.half ?? []].flat()))
    if (!undone.has(scope + id)) undone.add(`${scope}${undoes}`);
  const items = changes.map((change) => changeItem(change, undone.has(change.scope + change.id)));
  return section(
    title,
    items.length ? h("ol", "history", items) : h("p", "muted", note ?? "No changes recorded."),
    hasOlder && button("Show older changes", showOlder, "link"),
  );
}

/** @param {Change} change */
function titleOf({ tool: by, undoes, renamed, settled, half, added, removed }) {
  if (undoes !== undefined) return `undo of change ${undoes}`;
  if (renamed?.merged) return `merge into ${abridged(renamed.to, 40)}`;
  if (settled) return "contradiction settled";
  if (half && by === "update_observation") return "fact moved";
  if (by === "remember" && added.observations && removed.observations) return "replacement";
  if (by === "remember" && !added.entities && !added.observations && (added.pins || removed.pins))
    return added.pins ? "pinned" : "unpinned";
  return TITLES[by] ?? by;
}

/** @param {Change} change */
async function undo({ id, scope }) {
  const { renamed } = await tool("undo_change", { changeId: id, scope }).catch((/** @type {Error} */ error) => {
    throw new Error(error.message.replace(/\(change (\d+), (\w+)\)/g, (_, n, by) => `(#${n}, ${TITLES[by] ?? by})`));
  });
  toast(`Undid change ${id}.`);
  if (renamed) followRename(renamed.from, renamed.to);
}

/** @param {Change} change @param {boolean} undone */
function changeItem(change, undone) {
  const { id, time, client, added, removed, runId, scope, half } = change;
  const action = undone
    ? h("span", "muted push", "undone")
    : button(
        [icon("undo"), "Undo"],
        singleClick(() => attempt(() => undo(change))),
        "link push needs-write",
      );
  const source = [
    `#${id} · `,
    client && `${clipped(client, 60)} · `,
    ago(time),
    runId && [" · ", h("a", { href: to.run(runId) }, "open the run")],
  ];
  return h(
    "li",
    { key: scope + id },
    h(
      "div",
      "line",
      h("b", "clip", titleOf(change)),
      half ? h("span", "tag plain", "both files") : scopeTag(scope),
      action,
    ),
    h("p", "muted", source),
    lines(removed, "removed"),
    lines(added, "added"),
    half && [h("p", "half", scopeTag(half.scope)), lines(half.removed, "removed"), lines(half.added, "added")],
  );
}

/** @param {ChangePart} part @param {"added" | "removed"} look */
function lines({ entities = [], observations = [], pins = [], relations = [], omitted = 0 }, look) {
  const link = (/** @type {string} */ name) => h("a", { href: to.memory(name) }, abridged(name, 80));
  const all = [
    ...entities.map((entity) => [
      link(entity.name),
      ` (${clipped(entity.entityType, 40)}, ${counted(entity.observations.length, "fact")})`,
    ]),
    ...observations.flatMap((each) =>
      each.observations.map((text) => [link(each.entityName), `: ${clipped(text, 200)}`]),
    ),
    ...pins.flatMap((each) =>
      each.observations.map((text) => [link(each.entityName), `: the pin of “${clipped(text, 200)}”`]),
    ),
    ...relations.map((relation) => [link(relation.from), ` ${clipped(relation.relationType, 40)} `, link(relation.to)]),
  ];
  const left = Math.max(0, all.length - MOST_LINES) + omitted;
  return [...all.slice(0, MOST_LINES), ...(left ? [`and ${number(left)} more`] : [])].map((line) =>
    h("p", `diff ${look}`, h("span", "unseen", `${look} `), line),
  );
}
