// The addresses of the pages. All of the viewer's place is in the fragment, so back, forward and links just work.

/** @typedef {Record<string, string | string[] | number | null | undefined>} Query */

/** A query with its `?`, without the values that are empty. @param {Query} query */
export function queryString(query) {
  const search = new URLSearchParams();
  for (const [name, values] of Object.entries(query))
    for (const value of [values].flat()) if (value) search.append(name, String(value));
  return search.size ? `?${search}` : "";
}

/** @param {string[]} parts @param {Query} query */
const address = (parts, query = {}) => `#/${parts.map(encodeURIComponent).join("/")}${queryString(query)}`;

/** Links within a run stay in the view that is on show. @param {string} runId */
function viewOf(runId) {
  const { parts, query } = here();
  return parts[0] === "run" && parts[1] === runId ? { view: query.view } : {};
}

/** The present address with other values in its query. @param {Query} change */
export const changed = (change) => address(here().parts, { ...here().query, where: here().all("where"), ...change });

export const to = {
  runs: (/** @type {Query} */ query = {}) => address([], query),
  overview: (/** @type {Query} */ query = {}) => address(["overview"], query),
  chats: (/** @type {Query} */ query = {}) => address(["chats"], query),
  /** @param {string} id @param {Query} [place] */
  conversation: (id, place) => address(["conversation", id], place),
  run: (/** @type {string} */ runId) => address(["run", runId], viewOf(runId)),
  /** @param {string} runId @param {string} nodeId @param {string | null} [execution] */
  node: (runId, nodeId, execution) => address(["run", runId, "node", nodeId], { execution, ...viewOf(runId) }),
  /** @param {string} a @param {string} b */
  compare: (a, b) => address(["compare", a, b]),
  /** @param {string} [name] @param {string} [q] */
  memory: (name, q) => address(name === undefined ? ["memory"] : ["memory", "entity", name], { q }),
};

export function here() {
  const [path, ...search] = location.hash.replace(/^#\/?/, "").split("?");
  const parts = path.replace(/\/$/, "").split("/").map(decoded);
  const params = new URLSearchParams(search.join("?"));
  return { parts, query: Object.fromEntries(params), all: (/** @type {string} */ name) => params.getAll(name) };
}

/** @param {string} part */
function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/**
 * @param {string} hash
 * @param {boolean} replace Stays in the same entry of the history, and at its scroll. For typing and arrow keys.
 */
export function go(hash, replace = false) {
  if (hash === location.hash) return;
  history[replace ? "replaceState" : "pushState"](replace ? history.state : null, "", hash);
  dispatchEvent(new HashChangeEvent("hashchange"));
}
