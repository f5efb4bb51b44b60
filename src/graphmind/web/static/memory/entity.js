// The parts of an entity's panel that hold no typed text: its head, its relations and its replaced facts.

import { h } from "../common/dom.js";
import { clipped, number } from "../common/format.js";
import { attempt, singleClick } from "../common/forms.js";
import { icon } from "../common/icons.js";
import { button, copyButton, iconButton, notice, pagedList, section } from "../common/widgets.js";
import { longText } from "../payload/text.js";
import { typeDot } from "./colours.js";
import { changeType, createRelation, deleteEntity, renameEntity } from "./dialogs.js";
import { abridged, day, nameLabel, quoted, scopeTag } from "./names.js";
import { deleteRelation } from "./writes.js";

const PAGE = 100;

/** @param {EntityDetail} entity @param {string[]} types Those in use. @param {EntityLink} link */
export function entityHead(entity, types, link) {
  const { name, entityType, scopes } = entity;
  const close = { class: "icon-button", href: link(), title: "Close (Esc)", "aria-label": "Close the entity" };
  return [
    h(
      "div",
      "panel-title",
      h("h2", { class: "text", title: abridged(name, 1000) }, abridged(name, 100)),
      h("span", "push"),
      copyButton("name", () => name),
      iconButton("edit", "Rename", () => renameEntity(entity), "needs-write"),
      iconButton("trash", "Delete the entity", () => deleteEntity(entity), "needs-write"),
      h("a", close, icon("close")),
    ),
    h(
      "p",
      "line muted",
      typeDot(entityType),
      h("span", "clip", entityType || "no type"),
      scopes.length > 1
        ? h("span", "tag plain", scopes.length > 2 ? "in all files" : "in both files")
        : scopeTag(scopes[0]),
      button("Change type", () => changeType(entity, types), "link needs-write"),
    ),
  ];
}

/** @param {EntityDetail} entity @param {Graph} known @param {EntityLink} link */
export function relationsSection(entity, known, link) {
  const { name, relations } = entity;
  /** @param {EntityRelation} relation */
  function row(relation) {
    const { from, to, relationType, otherType, scope } = relation;
    const other = from === name ? to : from;
    const [arrow, direction] = from === name ? ["→", "From this entity"] : ["←", "To this entity"];
    const remove = singleClick(() => attempt(() => deleteRelation(relation)));
    return h(
      "li",
      { key: JSON.stringify([from, to, relationType]) },
      h(
        "span",
        "line",
        h("span", { class: "relation-type clip", title: relationType }, relationType),
        h("span", { class: "muted", title: direction }, arrow),
        h("a", { class: "line", href: link(other) }, otherType !== null && typeDot(otherType), nameLabel(other)),
        otherType === null && h("span", "tag failed", "missing"),
        scopeTag(scope),
      ),
      h("span", "row-actions needs-write", iconButton("trash", "Delete this relation", remove)),
    );
  }
  const title = [
    "Relations",
    h("span", "count", number(relations.length)),
    button([icon("plus"), "Add relation"], () => createRelation(entity, known), "link push needs-write"),
  ];
  const outgoingFirst = relations.toSorted((a, b) => Number(b.from === name) - Number(a.from === name));
  return section(title, pagedList("facts", outgoingFirst, PAGE, row));
}

/** @param {EntityDetail} entity */
export function replacedSection({ retired }) {
  const row = (/** @type {RetiredFact} */ { observation, date, retired: until, replacedBy = [], scope }) =>
    h(
      "li",
      "",
      h(
        "div",
        "fact",
        longText(observation),
        h(
          "div",
          "fact-marks",
          date && ["From ", day(date)],
          until && [date ? " until " : "Until ", day(until)],
          scopeTag(scope),
        ),
        replacedBy.map((text) => h("p", "text muted", `Replaced by: ${clipped(text, 200)}`)),
      ),
    );
  const title = ["Replaced facts", h("span", "count", number(retired.length))];
  return retired.length > 0 && section(title, pagedList("facts replaced", retired, 5, row));
}

/** @param {string} name @param {string[]} closest @param {EntityLink} link */
export function unknownEntity(name, closest, link) {
  const offers = closest.map((each) => h("a", { class: "button", href: link(each) }, nameLabel(each)));
  const text = h("p", "text", `Nothing is named ${quoted(name)}. `, offers.length > 0 && "The closest are:");
  return notice("search", "No such entity", text, offers);
}
