// Changes to the graph, with whatever goes wrong said in the page's words and not in the tools'.

import { post, tool } from "../common/api.js";
import { toast } from "../common/widgets.js";
import { quoted } from "./names.js";

const CHANGED_MEANWHILE = "This was changed or deleted meanwhile, so nothing was done.";

/** @param {string} name @returns {Promise<LookedUp>} */
export const lookUp = (name) => post("memory/entity", { name });

/** The text without spaces around it. A blank one is refused. @param {string} text @param {string} what */
export function filledIn(text, what) {
  if (!/[^\s\p{Cf}]/u.test(text)) throw new Error(`${what} cannot be blank.`);
  return text.trim();
}

/** Calls a tool that writes. @param {string} name @param {object} args */
export async function write(name, args) {
  const answer = await tool(name, args).catch((/** @type {import("../common/api.js").ApiError} */ error) => {
    throw error.status === 404 ? new Error(CHANGED_MEANWHILE) : error;
  });
  if (answer.deleted === 0) throw new Error(CHANGED_MEANWHILE);
  if (answer.warning) toast("That holds a credential. “Needs attention” can delete it, from the history too.", true);
  return answer;
}

/** The entity as it is now, which an open form cannot take for granted. @param {string} name */
export async function present(name) {
  const { entity, renamedTo } = await lookUp(name);
  if (entity) return entity;
  const fate = renamedTo ? `renamed to ${quoted(renamedTo)}` : "renamed or deleted";
  throw new Error(`${quoted(name)} was ${fate} meanwhile, so nothing was done.`);
}

/**
 * Keeps one of a contradiction's facts, and retires the others.
 * @param {string} entityName @param {string} kept @param {string[]} others @param {Scope | null} scope
 */
export const settle = (entityName, kept, others, scope) =>
  write("remember", { entityName, facts: [kept], replaces: others, scope });

/** @param {Relation} relation */
export const deleteRelation = ({ from, to, relationType, scope }) =>
  write("delete_relations", { relations: [{ from, to, relationType }], scope });
