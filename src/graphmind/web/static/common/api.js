// The server. Addresses are relative, so that the viewer works under a proxy's prefix.

import { parse } from "./json.js";

export class ApiError extends Error {
  /** @param {string} message @param {number} status 0 when the server did not answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} address @param {RequestInit} options */
async function request(address, options) {
  let response, text;
  try {
    response = await fetch(address, options);
    text = await response.text();
  } catch {
    throw new ApiError("The server does not answer.", 0);
  }
  const isJson = response.headers.get("content-type")?.includes("json");
  if (response.ok && isJson) return parse(text);
  if (isJson) throw new ApiError(parse(text).error, response.status);
  // A proxy answers like this for a server that is gone.
  throw new ApiError(
    `The server answered with status ${response.status}.`,
    response.status > 500 ? 0 : response.status,
  );
}

/** @param {string} route @param {Record<string, string>} [query] */
export const url = (route, query) => `api/${route}${query ? `?${new URLSearchParams(query)}` : ""}`;

/** @param {string} route @param {Record<string, string>} [query] @param {AbortSignal} [signal] */
export const get = (route, query, signal) => request(url(route, query), { signal });

/** @param {string} route @param {object} body */
export const post = (route, body) =>
  request(url(route), { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });

/** @param {string} name @param {object} args */
export const tool = (name, args) => post(`tools/${name}`, args);

/** @param {string} runId @returns {InstanceLoader} */
export const instancesOf = (runId) => async (instanceId) => (await get("instances", { runId, instanceId }))[0];
