// The list of runs, filtered and searched.

import { get, refusalOf } from "../common/api.js";
import { h } from "../common/dom.js";
import { counted } from "../common/format.js";
import { icon } from "../common/icons.js";
import { listKeys } from "../common/keys.js";
import { changed, go, here, to } from "../common/routes.js";
import { kept, update } from "../common/update.js";
import { button, notice, searchBox } from "../common/widgets.js";
import {
  ANY_TIME,
  TIME_ZONE,
  currentFilter,
  filterChips,
  filterControls,
  filtered,
  nameFailures,
} from "../list/filter.js";
import { currentOffset, paging } from "../list/paging.js";
import { runTable } from "../list/table.js";
import { runName } from "../run/summary.js";
import { compareInOrder } from "./run.js";
import { welcome } from "./welcome.js";

const PAGE = 50;

/** The runs to compare. They stay ticked while one looks at other pages. @type {Run[]} */
let ticked = [];

/** @returns {Page} */
export function runsPage() {
  const search = searchBox("Search runs and their content", (q) => go(filtered({ q }), !!here().query.q));
  const sheet = h("div", "sheet");
  /** @type {{apps: string[], list: RunList, offset: number}} */
  let shown;

  const isTicked = (/** @type {Run} */ run) => ticked.some(({ id }) => id === run.id);
  /** @param {Run[]} runs */
  function setTicked(runs) {
    ticked = runs;
    draw();
  }
  const tick = (/** @type {Run} */ run) =>
    setTicked(isTicked(run) ? ticked.filter(({ id }) => id !== run.id) : [...ticked.slice(-1), run]);

  async function load() {
    // With no page named, someone who has only an assistant's chats starts at those.
    if (!location.hash && (await get("has-only-chats")) && !location.hash) return go(to.chats(), true);
    const { q = "", sort, asOf } = here().query;
    const filter = currentFilter();
    const offset = currentOffset();
    search.show(q);
    const [apps, list] = await Promise.all([
      get("apps"),
      get("runs", {
        ...filter,
        until: asOf ?? filter.until,
        timeZone: TIME_ZONE,
        query: q,
        sort,
        offset,
        limit: PAGE,
      }).catch((error) => ({
        runs: [],
        note: refusalOf(error),
      })),
      nameFailures(),
    ]);
    shown = { apps, list, offset };
    draw();
  }

  function draw() {
    const { apps, list, offset } = shown;
    if (!apps.length) return update(sheet, welcome());
    const totals = h(
      "a",
      {
        class: "button push",
        href: to.overview({ ...currentFilter(), since: here().query.since ?? ANY_TIME }),
        title: "The overview with this filter",
      },
      icon("overview"),
      "Totals",
    );
    const nothing = notice(
      "search",
      list.totalAtLeast ? "No match so far" : "No runs match",
      h("p", "text", list.note),
      button("Clear the filters", () => go(to.runs())),
    );
    update(
      sheet,
      h(
        "div",
        "filters",
        h("h1", "", "Runs"),
        kept("search", () => search.element),
        filterControls(apps),
        totals,
      ),
      filterChips(),
      list.runs.length ? [runTable(list.runs, isTicked, tick), otherPages(list, offset)] : nothing,
      ticked.length > 0 && compareBar(() => setTicked([])),
    );
  }

  document.title = "Runs · Graphmind";
  const keys = { "/": search.focus, ...listKeys(sheet, "a.whole") };
  return { element: h("div", "scrolling", sheet), load, watches: ["runs"], keys };
}

/** Stays in view at the foot of the list. @param {() => void} clear */
function compareBar(clear) {
  const [a, b] = ticked;
  return h(
    "div",
    "compare-bar",
    h("span", "clip", ticked.map(runName).join(" and ")),
    b
      ? h("a", { class: "button primary", href: compareInOrder(a, b) }, icon("compare"), "Compare")
      : h("span", "muted", "Tick one more to compare"),
    button("Untick", clear),
  );
}

/** Later pages stay `asOf` the first, so that new runs do not shift them. @param {RunList} list @param {number} offset */
function otherPages({ runs, total, totalAtLeast, nextPage, note }, offset) {
  const [back, on] = here().query.sort ? ["Previous", "Next"] : ["Newer", "Older"];
  return paging(
    offset,
    runs.length,
    [totalAtLeast && "at least ", counted(total, "run"), note && `. ${note}`],
    [
      [back, offset > 0 && (offset > PAGE ? changed({ offset: offset - PAGE }) : filtered({}))],
      [on, !!nextPage && changed({ offset: offset + runs.length, asOf: nextPage.until })],
    ],
  );
}
