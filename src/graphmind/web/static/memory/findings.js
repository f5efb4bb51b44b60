// What `graphmind memory check` finds, each with the click that mends it.

import { post } from "../common/api.js";
import { h } from "../common/dom.js";
import { number } from "../common/format.js";
import { attempt, formDialog, singleClick, submitButton } from "../common/forms.js";
import { button, pagedList, section, toast } from "../common/widgets.js";
import { followRename } from "./facts.js";
import { allScopes, holdersChoice } from "./files.js";
import { abridged, isOwn, quoted, scopeTag } from "./names.js";
import { deleteRelation, present, settle, submit } from "./writes.js";

const PAGE = 5;
const STEPS = 50;

/** @typedef {{title: Child, about: string[], grave?: boolean, scope: Scope, choices: [string, Child?][]}} MemoryFinding */

/** @param {string} label @param {() => Promise<unknown>} change */
const mend = (label, change) =>
  button(
    label,
    singleClick(() => attempt(change)),
    "link needs-write",
  );

/** The findings of each graph, the gravest first. @param {EntityLink} link */
export async function findingsOf(link) {
  const check = (/** @type {Scope} */ scope) =>
    post("memory/check", { scope }).then(
      (problems) => listed(problems, scope, link),
      // The page itself says why a file cannot be read.
      () => [],
    );
  return (await Promise.all(allScopes().map(check))).flat().sort((a, b) => Number(!a.grave) - Number(!b.grave));
}

/** @param {MemoryProblems} problems @param {Scope} scope @param {EntityLink} link @returns {MemoryFinding[]} */
function listed(problems, scope, link) {
  const { credentials = [], contradictions = [], nearDuplicateFacts = [], unread = [] } = problems;
  const leaks = new Set(credentials.flatMap((each) => each.observations));
  /** @param {string} what @param {string} name */
  const inEntity = (what, name, word = "in") => ({
    title: name ? [`${what} ${word} `, h("a", { href: link(name) }, abridged(name, 60))] : `${what} in the file`,
    about: [name],
    scope,
  });
  /**
   * @param {string[]} texts @param {string} label @param {(kept: string, others: string[]) => Promise<unknown>} keep
   * @returns {[string, Child][]}
   */
  const keepOne = (texts, label, keep) =>
    texts.map((text) => [
      text,
      leaks.has(text)
        ? h("span", "tag failed", "holds a credential")
        : mend(label, () =>
            keep(
              text,
              texts.filter((other) => other !== text),
            ),
          ),
    ]);
  /** @param {string} name */
  async function purge(name) {
    const { purged } = await post("memory/purge-credentials", { name, scope });
    if (!purged) throw new Error("This credential was deleted meanwhile.");
    toast("Deleted, from the history too. If the file was ever shared, change the credential.");
  }
  const fix = mend("Mend all that is certain", () => offerMending(scope));
  /** @type {(text: string, action?: Child) => [string, Child?][]} */
  const only = (text, action) => [[text, action]];

  return [
    ...credentials.map(({ entityName, observations, inHistory }) => ({
      ...inEntity(inHistory ? "A credential left in the history" : "A credential", entityName, inHistory ? "of" : "in"),
      grave: true,
      choices: only(
        observations.join("\n"),
        mend("Delete for good", () => purge(entityName)),
      ),
    })),
    ...contradictions.map(({ entityName, observations }) => ({
      ...inEntity("Two corrections of one fact", entityName),
      grave: true,
      choices: keepOne(observations, "Keep this one", (kept, others) => settle(entityName, kept, others, scope)),
    })),
    ...problems.dangling.map((relation) => ({
      title: "A relation to a missing entity",
      about: [relation.from, relation.to],
      scope,
      choices: only(
        `${relation.from} → ${relation.relationType} → ${relation.to}`,
        mend("Delete it", () => deleteRelation({ ...relation, scope })),
      ),
    })),
    ...problems.duplicates.map((name) => ({
      title: "A name that the file lists twice",
      about: [name],
      scope,
      choices: only(quoted(name), fix),
    })),
    ...problems.nearDuplicates.map((names) => ({
      title: "Names that may mean one thing",
      about: names,
      scope,
      choices: keepOne(names, "Merge into this", async (newName, others) => {
        for (const name of others) await merge(name, newName, scope);
      }),
    })),
    ...nearDuplicateFacts.map(({ entityName, observations }) => ({
      ...inEntity("Facts that say nearly the same", entityName),
      choices: keepOne(observations, "Keep this one", (kept, others) =>
        submit("keep", [scope], { name: entityName, kept, others, retire: false }),
      ),
    })),
    ...[...unread, ...problems.ignored].map((text) => ({
      title: "In the file, but left out of reads",
      about: [],
      scope,
      choices: only(text),
    })),
  ];
}

/**
 * Personal facts follow an entity of the project, but a merge of personal names leaves the project alone.
 * @param {string} name @param {string} newName @param {Scope} scope
 */
async function merge(name, newName, scope) {
  await submit("rename", isOwn(scope) ? [scope] : (await present(name)).scopes, { name, newName, merge: true });
  followRename(name, newName);
}

/** @param {Scope} scope */
async function offerMending(scope) {
  /** @type {{fixed: string[]}} */
  const { fixed } = await post("memory/mendable", { scope });
  if (!fixed.length) throw new Error("This was mended meanwhile.");
  const steps = pagedList("steps", fixed, STEPS, (step) => h("li", "text", step));
  formDialog(
    "Mend all that is certain",
    [
      h("p", "", "These are all the changes that it makes. It removes no fact."),
      steps,
      holdersChoice("Mend in", [scope]).element,
    ],
    submitButton("Mend"),
    () => submit("mend", [scope], { expected: fixed }),
  );
}

/** @param {MemoryFinding[]} findings @param {string | undefined} name Only those about this entity. */
export function findingsSection(findings, name) {
  const shown = findings.filter(({ about }) => name === undefined || about.includes(name));
  const item = (/** @type {MemoryFinding} */ { title, grave, scope, choices }) =>
    h(
      "li",
      { key: JSON.stringify([scope, choices.map(([text]) => text)]), class: grave && "grave" },
      h("b", "text", title, " ", scopeTag(scope)),
      choices.map(([text, action]) => h("div", "choice", h("span", "text", abridged(text, 300)), action)),
    );
  const title = ["Needs attention", h("span", "count", number(shown.length))];
  return shown.length > 0 && section(title, pagedList("attention", shown, PAGE, item));
}
