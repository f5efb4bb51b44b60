// What the server last said about itself, and the polling that keeps every page current.

import { get } from "./api.js";
import { PAYLOAD_FIELDS } from "./json.js";
import { serial } from "./serial.js";

export const server = {
  /** @type {ServerStatus | undefined} */
  status: undefined,
  /** @type {Debugging} */
  debugging: { breakpoints: [], step: false, pauses: [] },
  /** Each value changes when its subject does. @type {Record<string, string>} */
  revisions: {},
  /** Why the last poll failed. @type {unknown} */
  problem: undefined,
  onPoll: () => {},
};

export const canWrite = () => !!server.status && !server.status.readOnly;

const TIMEOUT_MS = 15_000;

/** Call it after a change, to show the outcome at once. */
export const poll = serial(async () => {
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const [revisions, status, debugging] = await Promise.all([
      get("changes", undefined, { signal }),
      get("status", undefined, { signal }),
      // A broken database pauses no calls, and must not take the memory's page with it.
      get("debug", undefined, { signal, exact: PAYLOAD_FIELDS }).catch(() => ({ ...server.debugging, pauses: [] })),
    ]);
    Object.assign(server, { status, debugging, problem: undefined });
    server.revisions = {
      ...revisions,
      debug: [...debugging.breakpoints, ...debugging.pauses].map(({ id }) => id).join(),
    };
  } catch (error) {
    server.problem = error;
  }
  server.onPoll();
});
