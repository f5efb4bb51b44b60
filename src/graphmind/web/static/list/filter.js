// Which runs a page is about. The filter lives in the address, under the names that the tools use.

import { get } from "../common/api.js";
import { h } from "../common/dom.js";
import { clipped, moment } from "../common/format.js";
import { field, formDialog, submitButton } from "../common/forms.js";
import { icon } from "../common/icons.js";
import { changed, go, here } from "../common/routes.js";
import { button, choice, segmented } from "../common/widgets.js";

/** @import {Query} from "../common/routes.js" */

/** The parts of a filter that are typed in, with their labels and an example of each. */
const TYPED = {
  since: ["From", "7d, or 2026-09-21"],
  until: ["Until", "1h, or 2026-09-22T14:30"],
  userId: ["User", ""],
  conversationId: ["Conversation", ""],
  score: ["Score", "helpful<1"],
};
const NAMES = ["app", "status", "finding", "source", ...Object.keys(TYPED)];
/** @type {[string, string][]} */
const STATUSES = [
  ["", "All"],
  ["error", "Failed"],
  ["running", "Running"],
  ["ok", "OK"],
  ["aborted", "Aborted"],
];
const SOURCES = { real: "Real runs", live: "Live", import: "Imported", demo: "Demo", replay: "Replays", all: "All" };
/** @type {[string, string][]} */
const PERIODS = [
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["90d", "Last 90 days"],
];
export const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** In the address of a page that has a period of its own. */
export const ANY_TIME = "any";

/** The filter in the address. @param {string} [defaultSince] @returns {Query & {where: string[]}} */
export function currentFilter(defaultSince) {
  const { query, all } = here();
  const { since = query.until ? undefined : defaultSince } = query;
  return {
    ...Object.fromEntries(NAMES.map((name) => [name, query[name]])),
    since: since === ANY_TIME ? undefined : since,
    where: all("where"),
  };
}

/** The address of this page with another filter, from its first page on. @param {Query} change */
export const filtered = (change) => changed({ offset: null, asOf: null, ...change });

/** A column that sorts the list. @param {string} name @param {string} title */
export const sortHeading = (name, title) =>
  h(
    "th",
    { class: "figure", "aria-sort": name === (here().query.sort ?? "started") ? "descending" : null },
    h(
      "a",
      {
        class: "sort",
        href: filtered({ sort: name === "started" ? null : name }),
        title: `Sort by ${title.toLowerCase()}`,
      },
      title,
    ),
  );

/**
 * The app, the period and the status, and a way to the other filters.
 * @param {string[]} apps @param {string} [defaultSince] The period when the address names none. Otherwise, any time.
 */
export function filterControls(apps, defaultSince) {
  const { app = "", status = "", until } = here().query;
  const since = String(currentFilter(defaultSince).since ?? "");
  const names = [...new Set([...apps, app])].filter(Boolean);
  const custom = !!until || (!!since && !PERIODS.some(([value]) => value === since));
  /** @type {[string, string][]} */
  const periods = [["", "Any time"], ...PERIODS];
  if (custom) periods.push(["custom", "Chosen period"]);
  return [
    choice("App", [["", "All apps"], ...names.map(asChoice)], app, (value) => go(filtered({ app: value }))),
    choice("Period", periods, custom ? "custom" : since, (value) =>
      go(filtered({ since: value || (defaultSince && ANY_TIME), until: null })),
    ),
    segmented("Status", STATUSES, status, (value) => go(filtered({ status: value }))),
    button([icon("filter"), "Filters"], () => editFilter(defaultSince)),
  ];
}

/** @param {string} name @returns {[string, string]} */
const asChoice = (name) => [name, name];

/** What each condition such as `failure=…` stands for. @type {Map<string, string>} */
const failureNames = new Map();

/** Asks what the filter's failures are, so that its chips can say more than their hashes. */
export async function nameFailures() {
  for (const condition of currentFilter().where) {
    const signature = condition.match(/^failure!?=(.+)/)?.[1];
    if (signature && !failureNames.has(condition))
      failureNames.set(condition, await get("failure-name", { signature }));
  }
}

/** Each part of the filter that no control shows, with a way to remove it. */
export function filterChips() {
  const { query } = here();
  const { where } = currentFilter();
  const hasPreset = query.since === ANY_TIME || (!query.until && PERIODS.some(([value]) => value === query.since));
  const typed = Object.entries({ ...TYPED, finding: ["Finding"], source: ["Source"] }).filter(
    ([name]) => query[name] && !(name === "since" && hasPreset),
  );
  const chips = [
    ...typed.map(([name, [label]]) => chip(label, readable(query[name]), { [name]: null })),
    ...where.map((condition) => {
      const failure = failureNames.get(condition);
      const label = !failure ? "" : condition.includes("!=") ? "Without the failure" : "Failure";
      return chip(label, failure ?? condition, { where: where.filter((other) => other !== condition) });
    }),
  ];
  return chips.length > 0 && h("div", { class: "filter-chips", role: "group", "aria-label": "Filters in use" }, chips);
}

/** @param {string} value */
const readable = (value) => (/^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(value) && Date.parse(value) ? moment(value) : value);

/** @param {string} label @param {string} value @param {Query} removal */
const chip = (label, value, removal) =>
  h(
    "a",
    { key: label + value, class: "filter-chip", href: filtered(removal), title: "Remove this filter" },
    label && h("span", "muted", label, " "),
    h("span", "clip", clipped(value, 200)),
    icon("close"),
  );

/** @param {string} [defaultSince] */
function editFilter(defaultSince) {
  const { query } = here();
  const filter = currentFilter(defaultSince);
  const inputs = Object.entries(TYPED).map(([name, [label, placeholder]]) => ({
    name,
    label,
    input: h("input", { value: filter[name], placeholder, spellcheck: "false" }),
  }));
  const conditions = h("textarea", { rows: 2, placeholder: "release=v42\nmodel=gpt-4o-mini", spellcheck: "false" });
  conditions.value = filter.where.join("\n");
  const finding = h(
    "select",
    "",
    h("option", { value: "" }, "Any"),
    query.finding && h("option", { selected: true }, query.finding),
  );
  const source = h(
    "select",
    "",
    h("option", { value: "" }, "As usual"),
    Object.entries(SOURCES).map(([value, label]) => h("option", { value, selected: value === query.source }, label)),
  );
  const known = h("p", "muted text");
  get("filter-choices").then(
    (/** @type {{labels: string[], findings: string[]}} */ { labels, findings }) => {
      finding.append(...findings.filter((type) => type !== query.finding).map((type) => h("option", "", type)));
      known.append(clipped(`Names: ${[...labels, "model", "tool"].join(", ")}.`, 400));
    },
    () => {}, // The form works without suggestions.
  );
  const fields = [
    h(
      "div",
      "field-pairs",
      inputs.map(({ label, input }) => field(label, input)),
      field("Finding", finding),
      field("Source", source),
    ),
    field("Labels, one on each line", conditions),
    known,
    h("p", "muted", `Dates are read in ${TIME_ZONE}.`),
  ];
  formDialog("Filters", fields, submitButton("Apply"), async () => {
    /** @type {Query} */
    const change = {
      ...Object.fromEntries(inputs.map(({ name, input }) => [name, input.value.trim()])),
      finding: finding.value,
      source: source.value,
      where: conditions.value.split("\n").map((line) => line.trim()),
    };
    // A bad filter is refused here, where it can be mended.
    await get("runs", { ...change, timeZone: TIME_ZONE, limit: 1 });
    go(filtered({ ...change, since: change.since || (defaultSince && ANY_TIME) }));
  });
}
