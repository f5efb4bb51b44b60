// The server. Addresses are relative, so that the viewer works under a proxy's prefix.

import { PAYLOAD_FIELDS, read, stringify } from "./json.js";
import { queryString } from "./routes.js";

/** @import {Query} from "./routes.js" */
/** @typedef {{signal?: AbortSignal, exact?: string[]}} Options `exact` names the fields to keep as recorded. */

export class ApiError extends Error {
  /**
   * @param {string} message @param {number} status 0 when the server did not answer.
   * @param {string} [personal] The name or fact that a refused write would have put in the project's file.
   */
  constructor(message, status, personal) {
    super(message);
    this.status = status;
    this.personal = personal;
  }
}

/** The server's reason for refusing a request as it was put. Any other error is thrown on. @param {unknown} error */
export function refusalOf(error) {
  if (error instanceof ApiError && error.status === 400) return error.message;
  throw error;
}

/** @param {string} address @param {RequestInit & Options} options */
async function request(address, { exact, ...options }) {
  let response, text;
  try {
    response = await fetch(address, options);
    text = await response.text();
  } catch {
    throw new ApiError("The server does not answer.", 0);
  }
  const isJson = response.headers.get("content-type")?.includes("json");
  if (response.ok && isJson) return exact ? read(text, exact) : JSON.parse(text);
  if (isJson) {
    const { error, personal } = JSON.parse(text);
    throw new ApiError(error, response.status, personal);
  }
  // A proxy answers like this for a server that is gone.
  throw new ApiError(
    `The server answered with status ${response.status}.`,
    response.status > 500 ? 0 : response.status,
  );
}

/** @param {string} route @param {Query} [query] */
export const url = (route, query) => `api/${route}${queryString(query ?? {})}`;

/** @param {string} route @param {Query} [query] @param {Options} [options] */
export const get = (route, query, options = {}) => request(url(route, query), options);

/** @param {string} route @param {object} body @param {Options} [options] */
export const post = (route, body, options) =>
  request(url(route), {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: stringify(body),
    ...options,
  });

/** @param {string} name @param {object} args @param {Options} [options] */
export const tool = (name, args, options) => post(`tools/${name}`, args, options);

/** @param {string} runId @returns {DetailLoader} */
export const detailsOf = (runId) => async (instanceId) =>
  (await get("instances", { runId, instanceId }, { exact: PAYLOAD_FIELDS }))[0];
