// The list of chats, found by their words or by a file that they changed.

import { get, refusalOf } from "../common/api.js";
import { h } from "../common/dom.js";
import { costOf, counted, dayAndTime, number } from "../common/format.js";
import { listKeys } from "../common/keys.js";
import { changed, go, here, to } from "../common/routes.js";
import { kept, update } from "../common/update.js";
import { button, marked, notice, searchBox, statusBadge } from "../common/widgets.js";
import {
  TIME_ZONE,
  currentFilter,
  filterChips,
  filterControls,
  filtered,
  nameFailures,
  sortHeading,
} from "../list/filter.js";
import { currentOffset, paging } from "../list/paging.js";
import { welcome } from "./welcome.js";

const PAGE = 50;

/** @returns {Page} */
export function chatsPage() {
  const search = searchBox("Search chats", (q) => go(filtered({ q, in: null }), !!here().query.q));
  const byFile = searchBox("Changed file", (file) => go(filtered({ file }), !!here().query.file));
  byFile.element.classList.add("by-file");
  const sheet = h("div", "sheet");

  async function load() {
    const { q = "", file = "", sort, in: within } = here().query;
    const [filter, offset] = [currentFilter(), currentOffset()];
    const where = file ? [...filter.where, `file=${file}`] : filter.where;
    search.show(q);
    byFile.show(file);
    /** @param {boolean} saidOnly @returns {Promise<ChatList>} */
    const find = (saidOnly) =>
      get("chats", {
        ...filter,
        where,
        timeZone: TIME_ZONE,
        query: q,
        said: Number(saidOnly),
        sort,
        offset,
        limit: PAGE,
      }).catch((error) => ({ chats: [], total: 0, note: refusalOf(error) }));
    const [apps, said] = await Promise.all([get("apps"), q && !within && find(true), nameFailures()]);
    const isSaidOnly = !!said && said.total > 0;
    const { chats, total, totalAtLeast, note } = isSaidOnly ? said : await find(false);
    if (!apps.length) return update(sheet, welcome());
    const [back, on] = sort ? ["Previous", "Next"] : ["Newer", "Older"];
    const pages = paging(
      offset,
      chats.length,
      [totalAtLeast && "at least ", counted(total, "chat"), note && `. ${note}`],
      [
        [back, offset > 0 && changed({ offset: Math.max(0, offset - PAGE) })],
        [on, offset + PAGE < total && changed({ offset: offset + PAGE })],
      ],
    );
    const boxes = [kept("search", () => search.element), kept("file", () => byFile.element)];
    update(
      sheet,
      h("div", "filters", h("h1", "", "Chats"), boxes, filterControls(apps)),
      filterChips(),
      q && chats.length > 0 && searchedIn(isSaidOnly),
      chats.length ? [chatTable(chats, q), pages] : nothing(note, totalAtLeast),
    );
  }

  document.title = "Chats · Graphmind";
  const keys = { "/": search.focus, ...listKeys(sheet, "a.whole") };
  return { element: h("div", "scrolling", sheet), load, watches: ["runs"], keys };
}

/** @param {boolean} isSaidOnly */
const searchedIn = (isSaidOnly) =>
  h(
    "p",
    "searched-in muted",
    isSaidOnly
      ? [
          "Found in titles, questions and answers. ",
          h("a", { href: filtered({ in: "all" }) }, "Search the tool calls too"),
        ]
      : "Found in all that was said and done.",
  );

/** @param {string} [why] @param {boolean} [stoppedEarly] */
const nothing = (why, stoppedEarly) =>
  Object.keys(here().query).length
    ? notice(
        "search",
        stoppedEarly ? "No match so far" : "No chats match",
        h("p", "text", why),
        button("Clear the filters", () => go(to.chats())),
      )
    : notice(
        "prompt",
        "No chats yet",
        h("p", "", "A chat is a coding assistant's session, or the runs of your agent that share a conversation id."),
      );

/** @param {Chat[]} chats @param {string} query */
function chatTable(chats, query) {
  const titles = [
    h("th", "", "Chat"),
    h("th", "", "Branch"),
    sortHeading("started", "Last active"),
    ["Turns", "Files", "Failures"].map((title) => h("th", "figure", title)),
    sortHeading("cost", "Cost"),
  ];
  const rows = chats.map((chat) => row(chat, query));
  return h("table", "listing chat-list", h("thead", "", h("tr", "", titles)), h("tbody", "", rows));
}

/** A row has no room for all that comes before the words. @param {string} snippet */
const fromNearTheMatch = (snippet) => snippet.replace(/^….{50}\S{0,20} /, "…");

/** @param {Chat} chat @param {string} query */
function row(chat, query) {
  const { conversationId, title, branch, match, files = [], filesOmitted = 0 } = chat;
  const href = to.conversation(conversationId, { turn: chat.matchRunId });
  /** @param {string} unit @param {number} count */
  const figure = (unit, count, look = "") =>
    h(
      "td",
      { class: "figure", "data-unit": count === 1 ? unit : `${unit}s` },
      count > 0 && h("span", look, number(count)),
    );
  const name = h(
    "div",
    "lines",
    h("a", { class: "whole clip", href, title }, marked(title, query)),
    h("p", "clip muted", chat.app, match && [" · ", marked(fromNearTheMatch(match.snippet), query)]),
  );
  return h(
    "tr",
    { key: conversationId },
    h("td", "", h("div", "line", name, chat.status === "running" && statusBadge(chat.status))),
    h(
      "td",
      "clip",
      branch &&
        h(
          "a",
          {
            class: "above muted",
            href: filtered({ where: [...new Set([...currentFilter().where, `branch=${branch}`])] }),
            title: `Only ${branch}`,
          },
          branch,
        ),
    ),
    h("td", "figure muted", dayAndTime(chat.lastActiveAt)),
    figure("turn", chat.turns),
    figure("file", files.length + filesOmitted),
    figure("failure", chat.errorCount, "problem"),
    h("td", "figure", costOf(chat)),
  );
}
