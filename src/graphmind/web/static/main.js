// The frame around the pages: it opens the one that the address names, and keeps it current.

import { h } from "./common/dom.js";
import { icon } from "./common/icons.js";
import { isField, listenForKeys } from "./common/keys.js";
import { go, here, to } from "./common/routes.js";
import { restoreScroll } from "./common/scroll.js";
import { serial } from "./common/serial.js";
import { canWrite, poll, server } from "./common/server.js";
import { stored, switchTheme, themeButton } from "./common/theme.js";
import { kept, update } from "./common/update.js";
import { iconButton, refreshAges, sayServerIsBack } from "./common/widgets.js";
import { debugMenu, droppedBanner } from "./debug/breakpoints.js";
import { continueFirst, pausesBar } from "./debug/pauses.js";
import { chatsPage } from "./pages/chats.js";
import { comparePage } from "./pages/compare.js";
import { conversationPage } from "./pages/conversation.js";
import { showHelp } from "./pages/help.js";
import { memoryPage } from "./pages/memory.js";
import {
  connectionBanner,
  problemBanner,
  isCutOff,
  isNotFound,
  problemNotice,
  unknownAddress,
} from "./pages/problem.js";
import { overviewPage } from "./pages/overview.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";

const STALE = "stale";
const POLL_MS = { live: 200, idle: 1000 };
const TABS = [
  { name: "overview", label: "Overview", href: to.overview },
  { name: "chats", label: "Chats", href: to.chats },
  { name: "runs", label: "Runs", href: to.runs },
  { name: "memory", label: "Memory", href: to.memory },
];

/** @typedef {{id: string, page: Page, seen: string, restUntil: number, refresh: () => Promise<void>}} OpenPage */

/** @type {OpenPage | undefined} */
let open;
const [tabs, banners, main] = [h("nav", { class: "tabs", "aria-label": "Sections" }), h("div"), h("main")];
const pauses = pausesBar();
const menu = debugMenu(() => open?.page.app?.());

/** Addresses with the same id are places in one page. @returns {[string[], () => Page]} */
function route() {
  const [name, a, b] = here().parts;
  if (name === "") return [[name], runsPage];
  if (name === "overview") return [[name], overviewPage];
  if (name === "chats") return [[name], chatsPage];
  if (name === "memory") return [[name], memoryPage];
  if (name === "run" && a) return [[name, a], () => runPage(a)];
  if (name === "conversation" && a) return [[name, a], () => conversationPage(a)];
  if (name === "compare" && a && b) return [[name, a, b], () => comparePage(a, b)];
  return [["unknown"], () => ({ element: unknownAddress(), load: async () => {}, watches: [] })];
}

const revisionsOf = (/** @type {Page} */ page) => page.watches.map((name) => server.revisions[name]).join();

function navigate() {
  const [parts, create] = route();
  const id = JSON.stringify(parts);
  if (open?.id === id && open.page.moved) open.page.moved();
  else if (open?.id === id) {
    // Until the new rows come, the old ones must not pass for them.
    open.page.element.ariaBusy = "true";
    open.refresh();
  } else {
    document.title = "Graphmind";
    const page = create();
    /** @type {OpenPage} */
    const opened = { id, page, seen: "", restUntil: 0, refresh: serial(() => load(opened)) };
    open = opened;
    page.element.hidden = true;
    update(
      main,
      kept(id, () => page.element),
    );
    opened.refresh();
  }
  const current = TABS.find(({ name }) => name === parts[0])?.name ?? (parts[0] === "conversation" ? "chats" : "runs");
  update(
    tabs,
    TABS.map(({ name, label, href }) =>
      h(
        "a",
        { href: href(), "aria-current": name === current && "page" },
        icon(name === "chats" ? "prompt" : name),
        h("span", name === current ? "" : "wide-only", label),
      ),
    ),
  );
}

/** @param {OpenPage} opened */
async function load(opened) {
  const { page } = opened;
  const [began, address] = [performance.now(), location.hash];
  let problem;
  opened.restUntil = Infinity;
  try {
    opened.seen = revisionsOf(page);
    await page.load();
  } catch (error) {
    if (!isNotFound(error)) opened.seen = STALE;
    if (isCutOff(error) && !page.element.hidden) return;
    problem = error;
  } finally {
    if (address === location.hash) page.element.ariaBusy = "false";
    // A huge run that keeps changing may take half of the server's time, and no more.
    opened.restUntil = 2 * performance.now() - began;
  }
  if (opened !== open) return;
  show(opened, problem);
  if (!problem && address === location.hash) restoreScroll(page.element);
  menu.draw();
  pauses.draw();
}

/**
 * A page that fails is hidden, not dropped, so that its drafts are there when it recovers. While someone types in it,
 * it stays, under a banner.
 * @param {OpenPage} opened @param {unknown} problem
 */
function show({ id, page }, problem) {
  const typing = isField(document.activeElement) && page.element.contains(document.activeElement);
  page.element.hidden = !!problem && !typing;
  update(
    main,
    !!problem && h("div", "page-problem", typing ? problemBanner(problem) : problemNotice(problem)),
    kept(id, () => page.element),
  );
}

server.onPoll = () => {
  const { status, problem } = server;
  if (status) document.body.dataset.access = canWrite() ? "write" : "read-only";
  if (status) document.body.classList.toggle("deletes-runs", status.deletesRuns);
  update(banners, problem ? connectionBanner(problem) : droppedBanner());
  // The server may have been away only between two polls.
  if (!problem && sayServerIsBack() && open) open.seen = STALE;
  menu.draw();
  pauses.draw();
  refreshAges();
  if (!open) navigate();
  else if (problem) {
    open.seen = STALE;
    if (open.page.element.hidden) show(open, problem);
  } else if (performance.now() > open.restUntil && (open.seen !== revisionsOf(open.page) || open.page.live?.()))
    open.refresh();
};

async function keepPolling() {
  const began = performance.now();
  await poll();
  const { breakpoints, step, pauses } = server.debugging;
  const live =
    !document.hidden && !server.problem && (open?.page.live?.() || step || breakpoints.length || pauses.length);
  setTimeout(
    keepPolling,
    Math.max(live ? POLL_MS.live : POLL_MS.idle, Math.min(POLL_MS.idle, 2 * (performance.now() - began))),
  );
}

const logo = h("img", { src: "static/icon.svg", alt: "" });
const topBar = h(
  "header",
  "top-bar",
  h("a", { class: "brand", href: "#" }, logo, h("span", "wide-only", "Graphmind")),
  tabs,
  h("span", "push"),
  menu.elements,
  iconButton("keys", "Keys (?)", showHelp, "wide-only"),
  themeButton(),
);
document.body.append(topBar, banners, pauses.element, main);
// The sign-in page notes which page was asked for, since the printed link does not know.
stored((storage) => {
  if (!location.hash) history.replaceState(null, "", storage.getItem("graphmind-wanted"));
  storage.removeItem("graphmind-wanted");
});
addEventListener("hashchange", navigate);
listenForKeys(() => ({
  o: () => go(to.overview()),
  h: () => go(to.chats()),
  r: () => go(to.runs()),
  m: () => go(to.memory()),
  t: switchTheme,
  c: continueFirst,
  "?": showHelp,
  ...open?.page.keys,
}));
keepPolling();
