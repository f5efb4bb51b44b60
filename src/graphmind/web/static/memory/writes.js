// Changes to the graph, with whatever goes wrong said in the page's words and not in the tools'.

import { post, tool } from "../common/api.js";
import { toast } from "../common/widgets.js";
import { agreesToShare } from "./files.js";
import { isOwn, quoted } from "./names.js";

/** @import {ApiError} from "../common/api.js" */

const CHANGED_MEANWHILE = "This was changed or deleted meanwhile, so nothing was done.";

/** @param {string} name @returns {Promise<LookedUp>} */
export const lookUp = (name) => post("memory/entity", { name });

/** The text without spaces around it. A blank one is refused. @param {string} text @param {string} what */
export function filledIn(text, what) {
  if (!/[^\s\p{Cf}]/u.test(text)) throw new Error(`${what} cannot be blank.`);
  return text.trim();
}

/**
 * Calls a tool that writes. The project's scope is named only once the user agrees, since that lets personal things in.
 * @param {string} name @param {Scope | null | undefined} scope @param {object} args
 */
export const write = (name, scope, args) =>
  written((share) => tool(name, { ...args, scope: share || isOwn(scope) ? scope : undefined }));

/** Makes one of the changes in `forms.py`. @param {string} form @param {Scope[]} scopes @param {object} fields */
export const submit = (form, scopes, fields) =>
  written((share) => post("memory/submit", { change: { form, scopes, share, ...fields } }));

/** @param {(share: boolean) => Promise<any>} send */
async function written(send) {
  const answer = await send(false)
    .catch(async (/** @type {ApiError} */ error) => {
      if (error.personal === undefined) throw error;
      if (await agreesToShare(error.personal)) return send(true);
      throw new Error(`Nothing was saved, so ${quoted(error.personal)} stays personal.`);
    })
    .catch((/** @type {ApiError} */ error) => {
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
 * @param {string} name @param {string} kept @param {string[]} others @param {Scope | null} scope
 */
export const settle = (name, kept, others, scope) =>
  submit("keep", [scope ?? "project"], { name, kept, others, retire: true });

/** @param {Relation} relation */
export const deleteRelation = ({ from, to, relationType, scope }) =>
  write("delete_relations", scope, { relations: [{ from, to, relationType }] });
