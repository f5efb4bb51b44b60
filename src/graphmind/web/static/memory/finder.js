// The list beside the picture: types and entities, or the facts that answer a search.

import { h } from "../common/dom.js";
import { clipped, counted, number } from "../common/format.js";
import { marked, section } from "../common/widgets.js";
import { typeDot } from "./colours.js";

const MOST_TYPES = 12;
const BY_NAME = new Intl.Collator(undefined, { numeric: true });

/** @param {Overview} overview @param {string | undefined} chosen @param {(type: string | undefined) => void} choose */
export function legend({ types }, chosen, choose) {
  const all = Object.entries(types).sort(([, a], [, b]) => b - a);
  const chips = all.slice(0, MOST_TYPES).map(([type, count]) =>
    h(
      "button",
      {
        class: "type-chip",
        "aria-pressed": type === chosen,
        onclick: () => choose(type === chosen ? undefined : type),
      },
      typeDot(type),
      h("span", "clip", type || "no type"),
      h("span", "muted", number(count)),
    ),
  );
  return h(
    "div",
    { class: "legend", role: "group", "aria-label": "Types" },
    chips,
    all.length > MOST_TYPES && h("span", "muted", `and ${number(all.length - MOST_TYPES)} more`),
  );
}

/** @param {Entity[]} entities @param {string | undefined} selected @param {(name: string) => string} link */
export function entityList(entities, selected, link) {
  const sorted = [...entities].sort((a, b) => BY_NAME.compare(a.name, b.name));
  const items = sorted.map(({ name, entityType, observations }) =>
    h(
      "a",
      { class: "found line", href: link(name), "aria-current": name === selected },
      typeDot(entityType),
      h("span", "clip", clipped(name, 200)),
      h("span", { class: "muted push", title: counted(observations.length, "fact") }, observations.length || ""),
    ),
  );
  return items.length > 0 && section("Entities", items);
}

/**
 * @param {Recalled} recalled
 * @param {string} query
 * @param {string | undefined} selected
 * @param {(name: string) => string} link
 */
export function factList({ facts, note }, query, selected, link) {
  const items = facts.map(({ entityName, entityType, observation }) =>
    h(
      "a",
      { class: "found", href: link(entityName), "aria-current": entityName === selected },
      h("span", "line", typeDot(entityType), h("b", "clip", marked(clipped(entityName, 200), query))),
      observation !== null && h("span", "text", marked(clipped(observation, 300), query)),
    ),
  );
  return section(
    "Best matches",
    items,
    (note || !items.length) && h("p", "muted", note || "Nothing in the memory matches."),
  );
}
