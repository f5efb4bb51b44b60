// The knowledge graph: a list to find things in, the picture, and a panel for an entity or for what needs attention.

import { get, post } from "../common/api.js";
import { h } from "../common/dom.js";
import { counted, number } from "../common/format.js";
import { lockedHint } from "../common/forms.js";
import { icon } from "../common/icons.js";
import { listKeys } from "../common/keys.js";
import { go, here, to } from "../common/routes.js";
import { serial } from "../common/serial.js";
import { canWrite, server } from "../common/server.js";
import { splitter } from "../common/splitter.js";
import { kept, update } from "../common/update.js";
import { button, notice, searchBox } from "../common/widgets.js";
import { typeStyle } from "../memory/colours.js";
import { createEntity } from "../memory/dialogs.js";
import { entityHead, relationsSection, replacedSection, unknownEntity } from "../memory/entity.js";
import { factsOf, followRename } from "../memory/facts.js";
import { allScopes, pathOf, SCOPE_TITLES } from "../memory/files.js";
import { answerList, entityList, legend } from "../memory/finder.js";
import { findingsOf, findingsSection } from "../memory/findings.js";
import { changesOf, historySection } from "../memory/history.js";
import { picture } from "../memory/picture.js";
import { lookUp } from "../memory/writes.js";

const PAGES = { entities: 200, facts: 30, changes: 20 };
const HITS_DRAWN = 200;
const CHARS_A_HIT = 20_000;
// A larger memory takes seconds to check, so that waits for a click.
const FACTS_CHECKED_UNASKED = 25_000;

const selectedName = () => (here().parts[1] === "entity" ? here().parts[2] : undefined);
/** @type {EntityLink} */
const link = (name) => to.memory(name, here().query.q);
const reload = () => dispatchEvent(new HashChangeEvent("hashchange"));

/** @returns {Page} */
export function memoryPage() {
  const search = searchBox("Search, or ask a question", (q) => go(to.memory(selectedName(), q), !!here().query.q));
  const [found, footer, note] = [h("div", "finder-list"), h("footer", "muted"), h("div", "canvas-note")];
  const [head, body, attention] = [h("div", "panel-head"), h("div", "panel-body"), h("div")];
  const drawing = picture();
  drawing.element.append(note);
  const create = () => overview && createEntity(overview);
  const toolbar = h("div", "toolbar", search.element);
  const finder = h("nav", { class: "finder", "aria-label": "Find in the memory" }, toolbar, found, footer);
  const panel = h("aside", { class: "panel", "aria-label": "Details" }, head, body);
  const newEntity = button([icon("plus"), "New entity"], create, "primary floating needs-write");
  const canvas = h("div", "canvas", drawing.element, newEntity);
  const element = h("div", "memory columns", finder, canvas, splitter(panel, "left"), panel);

  /** @type {Overview | undefined} */
  let overview;
  /** @type {string | undefined} */
  let type;
  /** @type {Awaited<ReturnType<typeof findingsOf>>} */
  let findings = [];
  let limits = { ...PAGES };
  /** What was last drawn. @type {{revision?: string, checked?: string, list?: string, name?: string}} */
  const last = {};

  /** @param {keyof typeof PAGES} list */
  const showMore = (list) => () => {
    limits[list] += PAGES[list];
    reload();
  };

  /** @param {string | undefined} chosen */
  function chooseType(chosen) {
    type = chosen;
    reload();
  }

  async function load() {
    const [name, { q = "" }, revision] = [selectedName(), here().query, server.revisions.memory];
    search.show(q);
    /** @type {Overview} */
    const whole = overview && revision === last.revision ? overview : await get("overview");
    if (type !== undefined && !Object.hasOwn(whole.types, type)) type = undefined;
    const list = JSON.stringify([q, type]);
    if (list !== last.list) limits = { ...PAGES, changes: limits.changes };
    /** @type {[LookedUp | false, Recalled | false, EntityListing | false, Past]} */
    const [looked, recalled, listing, past] = await Promise.all([
      name !== undefined && lookUp(name),
      !!q && recall(q, type, limits.facts),
      !q && post("memory/entities", { type, limit: limits.entities }),
      changesOf(name, limits.changes),
    ]);
    const wanted = recalled
      ? recalled.facts.map((fact) => fact.entityName)
      : listing && type !== undefined && listing.entities.map((each) => each.name);
    /** @type {Graph | false} */
    const hits = wanted && (await post("memory/part", { names: wanted.slice(0, HITS_DRAWN) }));
    if (!panel.isConnected || name !== selectedName()) return;
    if (name !== undefined && looked && looked.renamedTo) {
      if (last.name === name) last.name = looked.renamedTo;
      return followRename(name, looked.renamedTo);
    }
    overview = whole;
    Object.assign(last, { revision, list });
    document.title = [name, "Memory", "Graphmind"].filter(Boolean).join(" · ");

    // The most common types get the most distinct colours.
    Object.keys(whole.types).forEach(typeStyle);
    const entity = (looked && looked.entity) || undefined;
    const drawn = union([entity?.around, hits, whole].filter((part) => !!part));
    const ofType = type !== undefined && drawn.entities.filter((each) => each.entityType === type);
    const lit = entity ? entity.around.entities : q && hits ? hits.entities : ofType;
    drawing.show(drawn, { selected: name, lit: lit ? new Set(lit.map((each) => each.name)) : undefined, link });
    update(note, describe(whole, drawn, entity));
    update(
      found,
      legend(whole, type, chooseType),
      recalled && answerList(recalled, q, { selected: name, link, showMore: showMore("facts") }),
      listing && entityList(listing, { selected: name, link, showMore: showMore("entities") }),
    );
    update(footer, totals(whole));
    update(head, entity && entityHead(entity, Object.keys(whole.types), link));
    const hint = drawn.entities.length > 0 && h("p", "hint", "Choose an entity to see its facts and neighbours.");
    update(
      body,
      name === undefined
        ? [hint, lockedHint()]
        : !entity && unknownEntity(name, (looked && looked.closest) || [], link),
      name !== undefined && factsOf(name, entity, recalled ? recalled.facts : []),
      // Below the facts, which would move under the pointer when a check ends.
      kept("attention", () => attention),
      entity && h("div", { key: `of ${name}` }, replacedSection(entity), relationsSection(entity, drawn, link)),
      historySection(name === undefined ? "Recent changes" : "History", past, showMore("changes")),
    );
    element.classList.toggle("has-entity", name !== undefined);
    if (name !== last.name) requestAnimationFrame(bringPanelIntoView);
    last.name = name;
    showFindings();
    if (whole.totals.observations <= FACTS_CHECKED_UNASKED) check();
  }

  function bringPanelIntoView() {
    element.scrollTop = body.scrollTop = 0;
    body.querySelector(".hit")?.scrollIntoView({ block: "nearest" });
  }

  const check = serial(async () => {
    const { revision } = last;
    if (!overview || revision === last.checked) return;
    findings = await findingsOf(link);
    last.checked = revision;
    showFindings();
  });

  function showFindings() {
    const waits = (overview?.totals.observations ?? 0) > FACTS_CHECKED_UNASKED && last.checked !== last.revision;
    update(
      attention,
      waits
        ? last.name === undefined && h("p", "hint", button("Check the memory for problems", check))
        : findingsSection(findings, last.name),
    );
  }

  const keys = {
    "/": search.focus,
    n: () => canWrite() && create(),
    Escape: () => go(link()),
    ...listKeys(found, "a.found"),
  };
  return { element, load, watches: ["memory"], keys };
}

/**
 * A search that cannot be made says why, and the graph is still shown.
 * @param {string} query @param {string | undefined} entityType @param {number} limit @returns {Promise<Recalled>}
 */
const recall = (query, entityType, limit) =>
  post("memory/recall", { query, entityType, limit, maxChars: limit * CHARS_A_HIT }).catch((error) =>
    error.status ? { facts: [], relations: [], note: error.message } : Promise.reject(error),
  );

/** @param {Graph[]} parts @returns {Graph} */
function union(parts) {
  const entities = new Map(parts.flatMap((part) => part.entities).map((each) => [each.name, each]));
  const relations = parts.flatMap((part) => part.relations);
  const distinct = new Map(relations.map((each) => [JSON.stringify([each.from, each.to, each.relationType]), each]));
  return { entities: [...entities.values()], relations: [...distinct.values()] };
}

/** @param {Overview} whole @param {Graph} drawn @param {EntityDetail | undefined} entity */
function describe({ totals, notes, fileOption }, drawn, entity) {
  if (!totals.entities) {
    const how = h(
      "p",
      "",
      "Connect an assistant with ",
      h("code", "text", `graphmind config CLIENT ${fileOption} ${server.status?.commandOptions ?? ""}`),
      ", and what it remembers appears here by itself.",
    );
    return notice(
      "memory",
      "The memory is empty",
      how,
      notes.map((text) => h("p", "text muted", text)),
    );
  }
  if (notes.length) return notes.join(" ");
  const marked = (entity?.around.entities.length ?? 1) - 1;
  if (entity && entity.neighbours > marked)
    return `Marking ${marked} of ${number(entity.neighbours)} neighbours. The panel lists every relation.`;
  const share = `${number(drawn.entities.length)} of ${number(totals.entities)}`;
  return (
    drawn.entities.length < totals.entities && `Showing ${share} entities, the best connected. Search finds the rest.`
  );
}

/** @param {Overview} overview */
function totals({ totals: { entities, observations, relations } }) {
  const counts = [
    counted(entities, "entity", "entities"),
    counted(observations, "fact"),
    counted(relations, "relation"),
  ];
  return [
    h("p", "", counts.join(" · ")),
    h("code", "text", pathOf("project")),
    allScopes()
      .slice(1)
      .map((scope) => h("p", "", `${SCOPE_TITLES[scope]}: `, h("code", "text", pathOf(scope)))),
  ];
}
