// One entity's facts, to read and to change. What is being typed stays, whatever happens to the entity meanwhile.

import { h } from "../common/dom.js";
import { number } from "../common/format.js";
import { attempt, form, lockedHint, sentenceBox, singleClick, submitButton } from "../common/forms.js";
import { icon } from "../common/icons.js";
import { go, here, to } from "../common/routes.js";
import { kept, update } from "../common/update.js";
import { button, iconButton, moreButton, section } from "../common/widgets.js";
import { longText } from "../payload/text.js";
import { fileChoice, saferScope } from "./files.js";
import { day, isOwn, scopeTag } from "./names.js";
import { revisionForm } from "./revision.js";
import { filledIn, settle, submit, write } from "./writes.js";

const PAGE = 100;

/**
 * The facts of the entity on show, and of any that has unsaved text, which is still there after a look elsewhere.
 * @type {Map<string, ReturnType<typeof factsSection> & {key: string}>}
 */
const openFacts = new Map();
let sections = 0;

/** @param {string} name @param {EntityDetail | undefined} entity @param {RecalledFact[]} hits */
export function factsOf(name, entity, hits) {
  for (const [other, facts] of openFacts) if (other !== name && !facts.isInUse()) openFacts.delete(other);
  const facts = openFacts.get(name) ?? { ...factsSection(), key: `facts ${sections++}` };
  openFacts.set(name, facts);
  facts.show(entity, new Set(hits.flatMap((hit) => (hit.entityName === name && hit.observation) || [])));
  return (!!entity || facts.isInUse()) && kept(facts.key, () => facts.element);
}

/** Takes what is being typed for an entity to its new name, and the page too if it is on show. @param {string} name @param {string} newName */
export function followRename(name, newName) {
  const [facts, there] = [openFacts.get(name), openFacts.get(newName)];
  if (facts && facts !== there) {
    if (there) facts.absorb(there.typed);
    openFacts.delete(name);
    openFacts.set(newName, facts);
  }
  const { parts, query } = here();
  if (parts[0] === "memory" && parts[2] === name) go(to.memory(newName, query.q), true);
}

function factsSection() {
  const element = h("div");
  /** Undefined while the entity is missing. @type {EntityDetail | undefined} */
  let entity;
  /** The facts that were there when the entity was opened. Any other is new. @type {Set<string> | undefined} */
  let opened;
  /** @type {Set<string>} */
  let hits = new Set();
  let limit = PAGE;
  /** The forms of the facts being changed. @type {Map<string, ReturnType<typeof revisionForm>>} */
  const revisions = new Map();

  const factNamed = (/** @type {string} */ text) => entity?.facts.find((fact) => fact.observation === text);

  function named() {
    if (!entity) throw new Error("This entity is gone. Undo its deletion below, or copy your text.");
    return entity.name;
  }
  /** @param {string} text @param {Scope} scope */
  const add = (text, scope) => submit("add", [scope], { name: named(), fact: filledIn(text, "A fact") });

  const [draft, file] = [sentenceBox("Add a fact"), fileChoice("project")];
  const addForm = form(
    "inline-form needs-write",
    async () => {
      const text = draft.value;
      await add(text, file.scope());
      // Typing may have gone on meanwhile.
      if (draft.value.startsWith(text)) draft.value = draft.value.slice(text.length);
    },
    draft,
    submitButton("Add", ""),
    file.element,
  );

  /** @type {import("./revision.js").RevisionOwner} */
  const owner = {
    save({ observation: old, scope: source }, text, scope, retire) {
      if (!factNamed(old)) return add(text, scope);
      return submit("revise", [...new Set([scope, source ?? "project"])], { name: named(), old, new: text, retire });
    },
    close({ observation }) {
      const closed = revisions.get(observation)?.element ?? null;
      const place = [...element.querySelectorAll("li")].findIndex((row) => row.contains(closed));
      revisions.delete(observation);
      draw();
      element.querySelectorAll("li")[place]?.querySelector("button")?.focus();
    },
  };

  /** @param {Fact} fact */
  function revise(fact) {
    const revision = revisionForm(fact, owner);
    revisions.set(fact.observation, revision);
    draw();
    revision.box.focus();
    revision.box.setSelectionRange(fact.observation.length, fact.observation.length);
  }

  /** @param {string} text @param {{element: HTMLElement}} revision */
  const revisionRow = (text, revision) =>
    h(
      "li",
      { key: `revising ${text}` },
      h(
        "div",
        "fact",
        kept("form", () => revision.element),
        !factNamed(text) && h("p", "muted", "This fact was changed or deleted meanwhile. Yours is added as a new one."),
      ),
    );

  /** @param {string} entityName @param {Fact} fact */
  function factRow(entityName, fact) {
    const { observation: text, date, pinned, scope, contradictedBy } = fact;
    const click = (/** @type {() => Promise<unknown>} */ change) => singleClick(() => attempt(change));
    const pin = () => attempt(() => write("remember", scope, { entityName, facts: [text], pin: !pinned }));
    const remove = () => write("delete_observations", scope, { deletions: [{ entityName, observations: [text] }] });
    const marks = [
      day(date),
      pinned && h("span", "tag", icon("pin"), "pinned"),
      scopeTag(scope),
      contradictedBy.length > 0 && [
        h("span", { class: "tag failed", title: contradictedBy.join("\n") }, "contradicted"),
        button(
          "Keep this one",
          click(() => settle(entityName, text, contradictedBy, scope)),
          "link needs-write",
        ),
      ],
    ];
    return h(
      "li",
      { key: `fact ${text}`, class: hits.values().next().value === text && "hit" },
      h("div", "fact", longText(text), h("div", "fact-marks", marks)),
      h(
        "span",
        "row-actions needs-write",
        iconButton("edit", "Correct or replace this fact", () => revise(fact)),
        iconButton("pin", pinned ? "Unpin this fact" : "Pin this fact", pin),
        iconButton("trash", "Delete this fact", click(remove)),
      ),
    );
  }

  function draw() {
    const { name = "", facts = [] } = entity ?? {};
    const isDue = (/** @type {Fact} */ { observation: text, pinned, contradictedBy }) =>
      pinned || contradictedBy.length > 0 || hits.has(text) || revisions.has(text) || !opened?.has(text);
    const due = new Set(facts.slice(limit).filter(isDue).slice(-PAGE));
    const shown = facts.filter((fact, place) => place < limit || due.has(fact) || revisions.has(fact.observation));
    const rows = shown.map((fact) => {
      const revision = revisions.get(fact.observation);
      return revision ? revisionRow(fact.observation, revision) : factRow(name, fact);
    });
    const orphans = [...revisions].filter(([text]) => !factNamed(text)).map((each) => revisionRow(...each));
    const showMore = () => {
      limit += PAGE;
      draw();
    };
    update(
      element,
      section(
        ["Facts", h("span", "count", number(facts.length))],
        h("ul", "facts", rows, orphans),
        facts.length > shown.length && moreButton(facts.length - shown.length, showMore),
        kept("add", () => addForm),
        lockedHint(),
      ),
    );
  }

  return {
    element,
    typed: { draft, file, revisions },
    /** @param {EntityDetail | undefined} latest @param {Set<string>} found The facts that a search found, the best first. */
    show(latest, found) {
      [entity, hits] = [latest, found];
      opened ??= latest && new Set(latest.facts.map((fact) => fact.observation));
      // A text goes to the file that was shown when it was begun.
      if (latest && !draft.value) file.suggest(saferScope(latest));
      draw();
    },
    /** Takes over what was typed for an entity that is now this one. @param {{draft: typeof draft, file: typeof file, revisions: typeof revisions}} other */
    absorb(other) {
      if (other.draft.value && (!draft.value || isOwn(other.file.scope()))) file.set(other.file.scope());
      draft.value = [other.draft.value, draft.value].filter(Boolean).join("\n");
      for (const [text, revision] of other.revisions)
        if (!revisions.has(text)) revisions.set(text, Object.assign(revision, { owner }));
    },
    isInUse: () => !!draft.value || revisions.size > 0 || document.activeElement === draft,
  };
}
