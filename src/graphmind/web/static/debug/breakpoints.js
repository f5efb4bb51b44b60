// Setting and clearing breakpoints and step mode.

import { post } from "../common/api.js";
import { classes, h } from "../common/dom.js";
import { clipped, counted } from "../common/format.js";
import { attempt, singleClick } from "../common/forms.js";
import { icon } from "../common/icons.js";
import { server } from "../common/server.js";
import { update } from "../common/update.js";
import { button, iconButton } from "../common/widgets.js";

/** @type {Record<Point, string>} */
export const POINTS = { before: "before", after: "after", error: "on error" };
const ONLY_OBSERVED = "Cannot be paused: it is reported only after it has run.";

/** @param {string} command @param {object} body */
const send = (command, body) => attempt(() => post(`debug/${command}`, body));

/** Those set on this very node; wider ones are in the menu. @param {Run} run @param {RunNode} node */
export const breakpointsOn = (run, node) =>
  server.debugging.breakpoints.filter(
    ({ app, kind, name }) => name === node.name && (kind ?? node.kind) === node.kind && (app ?? run.app) === run.app,
  );

/** @param {Run} run @param {RunNode} node @param {boolean} pausable */
export function breakpointToggles(run, node, pausable) {
  const toggles = Object.entries(POINTS).map(([point, label]) => {
    const set = breakpointsOn(run, node).find((each) => each.point === point);
    const onclick = () =>
      set
        ? send("clear", { id: set.id })
        : send("break", { app: run.app, kind: node.kind || null, name: node.name, point });
    return h("button", { class: "toggle", "aria-pressed": !!set, onclick }, icon("breakpoint"), label);
  });
  const title = pausable
    ? "Pauses this node's next calls."
    : "To pause a call, wrap it with @graphmind.tool or put a Graphmind proxy before it.";
  return h(
    "div",
    { class: "line", role: "group", "aria-label": "Breakpoints", title },
    h("span", "label", "Break"),
    pausable ? toggles : h("span", "muted", ONLY_OBSERVED),
  );
}

/** @param {Breakpoint} breakpoint */
const subject = ({ kind, name, step }) => (step ? "Step mode" : (name ?? `any ${kind ?? "node"}`));

/** The menu in the top bar. @param {() => string | undefined} currentApp That of the run on show. */
export function debugMenu(currentApp) {
  const opener = h("button", { class: "button", popovertarget: "debug-menu" });
  const menu = h("div", { id: "debug-menu", class: "menu", popover: "auto" });

  function draw() {
    const { breakpoints, stepApps = [] } = server.debugging;
    const app = currentApp() ?? null;
    const everywhere = stepApps.includes(null);
    const stepping = everywhere || stepApps.includes(app);
    const elsewhere = stepApps.filter((each) => each !== null && each !== app);
    const armed = breakpoints.filter((each) => !each.unpausable).length + elsewhere.length;
    opener.className = classes("button", (stepping || armed) && "armed");
    update(
      opener,
      icon("breakpoint"),
      h("span", "wide-only", stepping ? "Stepping" : "Breakpoints"),
      armed > 0 && h("span", "count", armed),
    );

    const stepSwitch = h("button", {
      class: "switch push",
      role: "switch",
      "aria-checked": stepping,
      "aria-label": "Step mode",
      onclick: () => send("step", { on: !stepping, app: everywhere ? null : app }),
    });
    const covers = h("p", "muted", `Pause before every node of ${(!everywhere && app) || "any app"}`);
    const items = [
      ...elsewhere.map((each) =>
        item(`step ${each}`, "Step mode", `in ${each}`, () => send("step", { on: false, app: each })),
      ),
      ...breakpoints.map((each) =>
        item(
          each.id,
          subject(each),
          `${POINTS[each.point]}, in ${each.app ?? "any app"}`,
          () => send("clear", { id: each.id }),
          each.unpausable,
        ),
      ),
    ];
    update(
      menu,
      h("div", "line", h("div", "", h("b", "", "Step mode"), covers), stepSwitch),
      items.length ? h("ul", "", items) : h("p", "muted", "No breakpoints. Open a node of a run to set one."),
      items.length > 1 && button("Clear all", () => send("clear", {})),
    );
  }
  return { elements: [opener, menu], draw };
}

/** @param {string} key @param {string} name @param {string} where @param {() => unknown} clear @param {boolean} [unpausable] */
const item = (key, name, where, clear, unpausable) =>
  h(
    "li",
    { key, class: !unpausable && "armed" },
    h(
      "div",
      "line",
      icon("breakpoint"),
      h("b", "clip", name),
      h("span", "muted clip", where),
      iconButton("close", "Clear this breakpoint", singleClick(clear), "push"),
    ),
    unpausable && h("p", "muted", ONLY_OBSERVED),
  );

/** Says which breakpoints ended with the previous server, and offers to set them again. */
export function droppedBanner() {
  const { dropped = [] } = server.debugging;
  const setAgain = () =>
    attempt(async () => {
      for (const { app, kind, name, point, step } of dropped)
        await (step ? post("debug/step", { on: true, app }) : post("debug/break", { app, kind, name, point }));
    });
  const names = clipped(dropped.map(subject).join(", "), 120);
  return (
    dropped.length > 0 &&
    h(
      "p",
      { key: "dropped", class: "banner warning", role: "status" },
      icon("breakpoint"),
      h("span", "text", `The server restarted, which dropped ${counted(dropped.length, "breakpoint")}: ${names}.`),
      button("Set again", setAgain, "push"),
      iconButton("close", "Dismiss", () => send("dismiss", {})),
    )
  );
}
