// The list beside the picture: types and entities, or the facts and relations that answer a search.

import { h } from "../common/dom.js";
import { clipped, counted, number } from "../common/format.js";
import { withState } from "../common/update.js";
import { button, marked, moreButton, pagedList, section } from "../common/widgets.js";
import { typeDot } from "./colours.js";
import { abridged, day, isOwn, nameLabel, scopeTag } from "./names.js";

const FIRST_TYPES = 12;
const MORE_TYPES = 200;
const FIRST_RELATIONS = 5;

/** @typedef {{selected: string | undefined, link: EntityLink, showMore: () => void}} ListOptions */

/** @param {Overview} overview @param {string | undefined} chosen @param {(type: string | undefined) => void} choose */
export function legend({ types }, chosen, choose) {
  const all = Object.entries(types).sort(([, a], [, b]) => b - a);
  const chip = (/** @type {[string, number]} */ [type, count]) =>
    h(
      "button",
      {
        key: `type ${type}`,
        class: "type-chip",
        "aria-pressed": type === chosen,
        onclick: () => choose(type === chosen ? undefined : type),
      },
      typeDot(type),
      h("span", "clip", type || "no type"),
      h("span", "muted", number(count)),
    );
  return withState(FIRST_TYPES, (most, set) => {
    const shown = all.filter(([type], place) => place < most || type === chosen);
    const left = all.length - shown.length;
    return h(
      "div",
      { class: "legend", role: "group", "aria-label": "Types" },
      shown.map(chip),
      left > 0 && button(counted(left, "more type"), () => set(most + MORE_TYPES), "link"),
    );
  });
}

/** @param {EntityListing} listing @param {ListOptions} options */
export function entityList({ entities, total }, { selected, link, showMore }) {
  const items = entities.map(({ name, entityType, facts, scope }) =>
    h(
      "a",
      { key: `entity ${name}`, class: "found line", href: link(name), "aria-current": name === selected },
      typeDot(entityType),
      nameLabel(name),
      scopeTag(scope),
      h("span", { class: "muted push", title: counted(facts, "fact") }, facts || ""),
    ),
  );
  const title = ["Entities", h("span", "count", number(total))];
  return total > 0 && section(title, items, total > items.length && moreButton(total - items.length, showMore));
}

/** @param {Recalled} recalled @param {string} query @param {ListOptions} options */
export function answerList({ facts, relations, note, total = facts.length }, query, { selected, link, showMore }) {
  const items = facts.map(({ entityName, entityType, observation, date, scope, previously }) =>
    h(
      "a",
      {
        key: JSON.stringify([entityName, observation]),
        class: "found",
        href: link(entityName),
        "aria-current": entityName === selected,
      },
      h("span", "line", typeDot(entityType), h("b", "line", nameLabel(entityName)), scopeTag(scope)),
      observation !== null && h("span", "text", marked(clipped(observation, 300), query)),
      previously &&
        h(
          "span",
          "text",
          "Before: ",
          marked(clipped(previously[0].observation, 200), query),
          " ",
          !isOwn(scope) && scopeTag(previously[0].scope),
        ),
      date && h("span", "text", day(date)),
    ),
  );
  const matches = section(
    ["Best matches", total > 0 && h("span", "count", number(total))],
    items,
    total > items.length && moreButton(total - items.length, showMore),
    (note || !items.length) && h("p", "muted", note || "Nothing in the memory matches."),
  );
  const end = (/** @type {string} */ name) => h("a", { href: link(name) }, abridged(name, 60));
  const row = (/** @type {Relation} */ { from, to, relationType, scope }) =>
    h(
      "p",
      "found-relation text",
      end(from),
      " ",
      marked(clipped(relationType, 60), query),
      " ",
      end(to),
      scopeTag(scope),
    );
  const asked = relations.filter((relation) => isAskedFor(relation, query));
  const list = (/** @type {string} */ title, /** @type {Relation[]} */ rows) =>
    rows.length > 0 && section(title, pagedList("found-relations", rows, FIRST_RELATIONS, row));
  return asked.length ? [list("Relations", asked), matches] : [matches, list("Their relations", relations)];
}

/** Whether a word of the query starts like one of the relation's type. @param {Relation} relation @param {string} query */
function isAskedFor({ relationType }, query) {
  const starts = (/** @type {string} */ text) =>
    (text.match(/\p{L}\p{Ll}{2,}|\p{L}{3,}/gu) ?? []).map((word) =>
      word
        .toLowerCase()
        .replace(/(?<=...)(s|e[dr]s?)$/, "")
        .slice(0, 4),
    );
  const asked = starts(query);
  return starts(relationType).some((start) => asked.includes(start));
}
