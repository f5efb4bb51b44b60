// What stands in for a page that cannot be shown.

import { ApiError } from "../common/api.js";
import { h } from "../common/dom.js";
import { icon } from "../common/icons.js";
import { here, to } from "../common/routes.js";
import { messageOf, notice } from "../common/widgets.js";

/** @param {unknown} error */
const statusOf = (error) => (error instanceof ApiError ? error.status : undefined);
const UNREADABLE = "The store cannot be read";
const signIn = () => `sign-in${location.hash}`;
const home = () => h("a", { class: "button", href: to.runs() }, "Show all runs");

export const unknownAddress = () =>
  notice("search", "No such page", h("p", "", "The viewer has nothing at this address."), home());

/** Whether the server is out of reach or wants a sign-in, which the banner tells. @param {unknown} error */
export const isCutOff = (error) => statusOf(error) === 0 || statusOf(error) === 401;

/** @param {unknown} error */
export const isNotFound = (error) => statusOf(error) === 404;

/** @param {unknown} error */
export function problemNotice(error) {
  const reason = h("p", "text", messageOf(error));
  if (statusOf(error) === 401)
    return notice(
      "lock",
      "You are signed out",
      h("p", "", "The server's secret has changed, or your sign-in has expired."),
      h("a", { class: "button primary", href: signIn() }, "Sign in"),
    );
  if (isCutOff(error))
    return notice(
      "aborted",
      "Cannot reach Graphmind",
      h("p", "", "This page loads by itself once the server answers."),
    );
  if (isNotFound(error)) {
    const [page, ...ids] = here().parts;
    const named = ids
      .slice(0, page === "compare" ? 2 : 1)
      .filter((id, _, all) => all.length === 1 || messageOf(error).includes(id));
    return notice(
      "search",
      page === "conversation" ? "No such conversation" : "No such run",
      named.map((id) => h("code", "text", id)),
      h(
        "p",
        "",
        "It may have been deleted, or be in another database. If it is yet to arrive, it opens here by itself.",
      ),
      home(),
    );
  }
  if (statusOf(error) === 503)
    return notice("error", UNREADABLE, reason, h("p", "", "This page recovers by itself once that is mended."));
  return notice("error", "This page cannot be shown", reason, home());
}

/** @param {Child[]} says */
const failureBanner = (...says) =>
  h("p", { class: "banner failed", role: "alert" }, icon("error"), h("span", "text", says));

/** @param {unknown} error */
export function connectionBanner(error) {
  if (statusOf(error) === 401)
    return failureBanner("You are signed out. ", h("a", { href: signIn() }, "Sign in again"));
  if (!isCutOff(error)) return failureBanner(messageOf(error));
  return failureBanner(
    "Lost the connection to ",
    h("code", "", "graphmind serve"),
    ". What you see may be out of date. Trying again…",
  );
}

/** For a page that stays on show. @param {unknown} error */
export const problemBanner = (error) =>
  failureBanner(statusOf(error) === 503 && [h("b", "", UNREADABLE), ". "], messageOf(error));
