// The runs of one conversation, as a chat.

import { turnView } from "../chat/turn.js";
import { get } from "../common/api.js";
import { h } from "../common/dom.js";
import { compact, costOf, counted, dayAndTime, number } from "../common/format.js";
import { attempt } from "../common/forms.js";
import { icon } from "../common/icons.js";
import { PAYLOAD_FIELDS } from "../common/json.js";
import { here, to } from "../common/routes.js";
import { update } from "../common/update.js";
import { copyButton, stats } from "../common/widgets.js";
import { ANY_TIME } from "../list/filter.js";
import { currentOffset, paging } from "../list/paging.js";
import { deleteChat } from "./deletion.js";

/** It is kept, so that Back finds its folds and long texts as they were left. @type {[string, Page] | undefined} */
let latest;

/** @param {string} conversationId @returns {Page} */
export function conversationPage(conversationId) {
  if (latest?.[0] !== conversationId) latest = [conversationId, newPage(conversationId)];
  return latest[1];
}

/** @param {string} conversationId @returns {Page} */
function newPage(conversationId) {
  const sheet = h("div", "sheet chat");
  /** The work that is unfolded, by its run, with the state of the turn that it was read for. @type {Map<string, Work & {state: string}>} */
  const unfolded = new Map();
  /** @type {ConversationPage} */
  let shown;

  /** @param {Turn} turn */
  async function readWork({ run }) {
    const state = JSON.stringify(run);
    if (unfolded.get(run.id)?.state === state && run.status !== "running") return;
    const work = await get("work", { conversationId, runId: run.id }, { exact: PAYLOAD_FIELDS });
    unfolded.set(run.id, { ...work, state });
  }

  async function load() {
    const place = { offset: currentOffset(), turn: here().query.turn };
    shown = await get("conversation", { conversationId, ...place }, { exact: PAYLOAD_FIELDS });
    await Promise.all(shown.turns.filter(({ run }) => unfolded.has(run.id)).map(readWork));
    if (sheet.isConnected) document.title = `${shown.chat.title} · Graphmind`;
    draw();
  }

  function draw() {
    const turns = shown.turns.map((turn) =>
      turnView(turn, {
        work: unfolded.get(turn.run.id),
        isWanted: turn.run.id === here().query.turn,
        onToggle: (open) => (open ? attempt(() => readWork(turn).then(draw)) : unfolded.delete(turn.run.id)),
      }),
    );
    const pages = () => shown.chat.turns > shown.pageSize && otherPages(shown);
    update(sheet, head(shown), pages(), h("div", "turns", turns), pages());
  }

  return { element: h("div", "scrolling", sheet), load, watches: ["runs"] };
}

/** @param {ConversationPage} page */
function otherPages({ chat, turns, offset, pageSize }) {
  const last = chat.turns - 1 - ((chat.turns - 1) % pageSize);
  const at = (/** @type {number} */ start) =>
    start >= 0 && start <= last && start !== offset && to.conversation(chat.conversationId, { offset: start });
  return paging(offset, turns.length, counted(chat.turns, "turn"), [
    ["First", at(0)],
    ["Earlier", at(offset - pageSize)],
    ["Later", at(offset + pageSize)],
    ["Last", at(last)],
  ]);
}

/** @param {ConversationPage} page */
function head({ chat, users }) {
  const { conversationId, title, files = [], filesOmitted = 0 } = chat;
  const totals = to.overview({ conversationId, since: ANY_TIME });
  const userLinks = users.map((userId) => h("a", { href: to.runs({ userId }) }, userId));
  const fileLinks = files.map((file) =>
    h("li", "", h("a", { href: to.chats({ file }), title: "The chats that changed it" }, h("code", "text", file))),
  );
  return h(
    "header",
    "chat-head",
    h(
      "div",
      "line",
      h("h1", { class: "clip", title }, title),
      copyButton("conversation id", () => conversationId),
      h("a", { class: "button push", href: totals }, icon("overview"), "Totals"),
      h("a", { class: "button", href: to.runs({ conversationId }) }, icon("runs"), "Runs"),
      deleteChat(chat),
    ),
    h("p", "muted clip", [chat.app, chat.branch, dayAndTime(chat.startedAt)].filter(Boolean).join(" · ")),
    stats([
      ["Cost", costOf(chat)],
      ["Tokens", chat.tokens && compact(chat.tokens)],
      ["User", users.length > 0 && h("span", "tags", userLinks)],
      ["Turns", number(chat.turns)],
      ["Failures", chat.errorCount > 0 && h("a", { class: "problem", href: totals }, number(chat.errorCount))],
    ]),
    files.length > 0 &&
      h(
        "details",
        "changed-files",
        h("summary", "", `${counted(files.length + filesOmitted, "file")} changed`),
        h("ul", "", fileLinks, filesOmitted > 0 && h("li", "muted", `and ${number(filesOmitted)} more`)),
      ),
  );
}
