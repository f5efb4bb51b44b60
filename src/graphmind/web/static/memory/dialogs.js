// The changes to the graph that need more than one line.

import { post } from "../common/api.js";
import { h } from "../common/dom.js";
import { update } from "../common/update.js";
import { counted } from "../common/format.js";
import { field, formDialog, submitButton } from "../common/forms.js";
import { go, to } from "../common/routes.js";
import { serial } from "../common/serial.js";
import { followRename } from "./facts.js";
import { fileChoice, holdersChoice, saferScope } from "./files.js";
import { abridged, quoted } from "./names.js";
import { filledIn, lookUp, present, submit, write } from "./writes.js";

/** An input with suggestions. @param {string} id @param {string[]} choices */
function suggesting(id, choices) {
  const list = h("datalist", { id });
  const offer = (/** @type {string[]} */ values) =>
    update(
      list,
      [...new Set(values)].map((value) => h("option", { value })),
    );
  offer(choices);
  return { input: h("input", { required: true, autocomplete: "off", list: id }), list, offer };
}

/** @param {Overview} overview */
export function createEntity({ types }) {
  const [name, facts] = [h("input", { required: true }), h("textarea", { rows: 3 })];
  const [type, file] = [suggesting("types", Object.keys(types)), fileChoice("project")];
  const fields = [
    field("Name", name),
    field("Type", type.input),
    type.list,
    field("Facts, one on each line", facts),
    file.element,
  ];
  formDialog("New entity", fields, submitButton("Create"), async () => {
    const entity = {
      name: filledIn(name.value, "The name"),
      entityType: filledIn(type.input.value, "The type"),
      observations: facts.value.split("\n").flatMap((line) => line.trim() || []),
    };
    const { entities } = await write("create_entities", file.scope(), { entities: [entity] });
    if (!entities.length)
      throw new Error(`${quoted(entity.name)} exists already. Open it to add facts, or choose another name.`);
    go(to.memory(entity.name));
  });
}

/** @param {EntityDetail} entity */
export function renameEntity({ name, scopes }) {
  const [input, merge] = [h("input", { required: true, value: name }), h("input", { type: "checkbox" })];
  const files = holdersChoice("Rename in", scopes);
  const fields = [
    field("New name", input),
    h("label", "line", merge, "If that name exists, merge the two"),
    files.element,
  ];
  formDialog("Rename entity", fields, submitButton("Rename"), async () => {
    const newName = filledIn(input.value, "The name");
    const [, other] = await Promise.all([present(name), lookUp(newName)]);
    if (other.entity && newName !== name && !merge.checked)
      throw new Error(`${quoted(newName)} exists already. Choose another name, or tick the box to merge the two.`);
    await submit("rename", files.scopes(), { name, newName, merge: merge.checked });
    followRename(name, newName);
  });
  input.select();
}

/** @param {EntityDetail} entity @param {string[]} types Those in use. */
export function changeType({ name, entityType, scopes }, types) {
  const { input, list } = suggesting("types", types);
  input.value = entityType;
  const files = holdersChoice("Change in", scopes);
  formDialog("Change the type", [field("Type", input), list, files.element], submitButton("Save"), async () => {
    await present(name);
    await submit("retype", files.scopes(), { name, entityType: filledIn(input.value, "The type") });
  });
  input.select();
}

/** @param {EntityDetail} entity */
export function deleteEntity({ name, scopes, facts, relations }) {
  const [files, what] = [holdersChoice("Delete from", scopes), h("p", "text")];
  function draw() {
    const count = (/** @type {{scope?: Scope | null}[]} */ items, /** @type {string} */ noun) =>
      counted(items.filter(({ scope }) => files.scopes().includes(scope ?? "project")).length, noun);
    const held = ` with ${count(facts, "fact")} and ${count(relations, "relation")}.`;
    update(what, "This deletes ", h("b", "", abridged(name, 200)), held);
  }
  files.select.onchange = draw;
  draw();
  formDialog("Delete entity", [what, files.element], submitButton("Delete", "danger"), async () => {
    await present(name);
    await submit("delete", files.scopes(), { name });
    if (files.scopes().length === scopes.length) go(to.memory(), true);
  });
}

/** The entity that a field names, as typed or else trimmed. @param {string} typed @param {string} label */
async function named(typed, label) {
  const name = filledIn(typed, label);
  const exact = await lookUp(typed);
  const { entity, closest = [] } = exact.entity || name === typed ? exact : await lookUp(name);
  if (entity) return entity;
  const offer = closest.length ? ` The closest: ${closest.map(quoted).join(", ")}.` : "";
  throw new Error(`Nothing is named ${quoted(name)}.${offer} To add it, use New entity first.`);
}

/** @param {EntityDetail} entity @param {Graph} known */
export function createRelation(entity, known) {
  const file = fileChoice(saferScope(entity));
  const names = known.entities.map((each) => each.name);
  const [from, kind, end] = [
    suggesting("sources", names),
    suggesting(
      "kinds",
      known.relations.map((each) => each.relationType),
    ),
    suggesting("targets", names),
  ];
  from.input.value = entity.name;
  kind.input.placeholder = "works_at";
  for (const { input, offer } of [from, end]) {
    // A large graph has more names than the page knows.
    input.oninput = serial(async () => {
      /** @type {Recalled} */
      const { facts } = await post("memory/recall", { query: input.value }).catch(() => ({ facts: [] }));
      offer([...facts.map((fact) => fact.entityName), ...names]);
      const { entity: typed } = await lookUp(input.value.trim());
      if (typed && !typed.scopes.includes("project")) file.suggest(typed.scopes[0]);
    });
  }
  const fields = [
    field("From", from.input),
    field("Relation", kind.input),
    field("To", end.input),
    from.list,
    kind.list,
    end.list,
    file.element,
  ];
  formDialog("New relation", fields, submitButton("Create"), async () => {
    const relationType = filledIn(kind.input.value, "The relation");
    const ends = [await named(from.input.value, "“From”"), await named(end.input.value, "“To”")];
    await submit("relate", [file.scope()], { relation: { from: ends[0].name, to: ends[1].name, relationType } });
  });
  kind.input.focus();
}
