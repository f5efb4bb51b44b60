// What the runs add up to. Every bar and row leads to its runs.

import { get, refusalOf } from "../common/api.js";
import { h } from "../common/dom.js";
import { number } from "../common/format.js";
import { icon } from "../common/icons.js";
import { changed, go, here, to } from "../common/routes.js";
import { update } from "../common/update.js";
import { button, choice, notice } from "../common/widgets.js";
import {
  ANY_TIME,
  TIME_ZONE,
  currentFilter,
  filterChips,
  filterControls,
  filtered,
  nameFailures,
} from "../list/filter.js";
import { FAILURES, MODELS, TOOLS, groups, rankingTable } from "../overview/rankings.js";
import { trends } from "../overview/trends.js";
import { welcome } from "./welcome.js";

/** @import {Query} from "../common/routes.js" */

const DEFAULT_SINCE = "7d";
const FEW_ROWS = 6;
const MOST_ROWS = 100;
const HOURLY_UP_TO_MS = 50 * 3_600_000;

/** @returns {Page} */
export function overviewPage() {
  const sheet = h("div", "sheet");
  /** The groupings of which more rows were asked for. @type {Set<string>} */
  const extended = new Set();

  async function load() {
    const filter = currentFilter(DEFAULT_SINCE);
    const { by = "app" } = here().query;
    /** @param {string} by @param {Query} [options] @returns {Promise<Stats>} */
    const stats = (by, options) =>
      get("stats", {
        ...filter,
        forPage: 1,
        timeZone: TIME_ZONE,
        by,
        limit: extended.has(by) ? MOST_ROWS : FEW_ROWS,
        ...options,
      });
    /** @type {[string[], {labels: string[]}, Stats[] | string, void]} */
    const [apps, { labels }, found] = await Promise.all([
      get("apps"),
      get("filter-choices"),
      Promise.all([
        overTime(stats),
        stats("model"),
        stats("tool", { sort: "median" }),
        stats("failure"),
        stats(by, ["week", "month"].includes(by) ? { limit: MOST_ROWS } : {}),
      ]).catch(refusalOf),
      nameFailures(),
    ]);
    if (!apps.length) return update(sheet, welcome());
    // A list would also show the demo runs and replays that the totals leave out.
    const counted = typeof found === "string" ? filter : { ...filter, source: found[0].source ?? filter.source };
    const runs = h(
      "a",
      { class: "button push", href: to.runs(counted), title: "The list with this filter" },
      icon("runs"),
      "These runs",
    );
    update(
      sheet,
      h("div", "filters", h("h1", "", "Overview"), filterControls(apps, DEFAULT_SINCE), runs),
      filterChips(),
      typeof found === "string"
        ? nothing(found)
        : found[0].total.runs
          ? tiles(found, counted, labels)
          : nothing(found[0].note),
    );
  }

  /** @param {Stats[]} found @param {ReturnType<typeof currentFilter>} filter @param {string[]} labels */
  function tiles([time, models, tools, failures, grouped], filter, labels) {
    const link = (/** @type {string} */ narrowing) => to.runs({ ...filter, where: [...filter.where, narrowing] });
    /** @param {string} by @param {string | null} key */
    function rowLink(by, key) {
      if (key && by === "conversation") return to.conversation(key);
      return key && by === "file" ? to.chats({ ...filter, file: key }) : link(`${by}=${key ?? ""}`);
    }
    /** @param {string} title @param {Stats} stats @param {import("../overview/rankings.js").Ranking} ranking @param {Child} [control] */
    function tile(title, { by, rows, rowsOmitted = 0 }, ranking, control) {
      const extend = () => {
        extended.add(by);
        dispatchEvent(new HashChangeEvent("hashchange"));
      };
      const more = extended.has(by)
        ? h("p", "muted", `${number(rowsOmitted)} more. A narrower filter reaches them.`)
        : button(`Show more (${number(rowsOmitted)} left)`, extend, "link");
      return h(
        "section",
        { key: title, class: "tile", "aria-label": title },
        h("h2", "line", title, control),
        rows.length
          ? rankingTable(rows, ranking, ({ key }) => rowLink(by, key))
          : h("p", "muted", "None in these runs."),
        rowsOmitted > 0 && more,
      );
    }
    /** @type {[string, string][]} */
    const groupings = ["app", "user", "conversation", "file", "week", "month"].map((name) => [name, name]);
    for (const name of labels) groupings.push([`label.${name}`, name]);
    const grouping = choice("Group by", groupings, grouped.by, (by) => go(changed({ by }), true));
    return [
      trends(time, link),
      time.note && h("p", "muted", time.note),
      h("div", "rankings", tile("Costliest models", models, MODELS), tile("Slowest tools", tools, TOOLS)),
      tile("Commonest failures", failures, FAILURES),
      tile("Runs by", grouped, groups(grouped), grouping),
    ];
  }

  document.title = "Overview · Graphmind";
  return { element: h("div", "scrolling", sheet), load, watches: ["runs"] };
}

/** By day, or for a short period by hour. @param {(by: string, options: Query) => Promise<Stats>} stats */
async function overTime(stats) {
  const days = await stats("day", { limit: MOST_ROWS });
  const length = days.since ? (days.until ? Date.parse(days.until) : Date.now()) - Date.parse(days.since) : Infinity;
  return length <= HOURLY_UP_TO_MS ? stats("hour", { limit: MOST_ROWS }) : days;
}

/** @param {string} [why] */
const nothing = (why) =>
  notice(
    "search",
    "No runs match",
    h("p", "text", why),
    h(
      "div",
      "actions",
      here().query.since !== ANY_TIME &&
        h("a", { class: "button", href: filtered({ since: ANY_TIME, until: null }) }, "Look at any time"),
      h("a", { class: "button", href: to.overview() }, "Clear the filters"),
    ),
  );
