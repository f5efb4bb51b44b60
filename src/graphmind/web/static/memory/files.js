// Which of the memory's files a form writes to, and asking before something personal goes into the project's.

import { h } from "../common/dom.js";
import { openDialog } from "../common/forms.js";
import { icon } from "../common/icons.js";
import { server } from "../common/server.js";
import { button } from "../common/widgets.js";
import { isOwn, quoted } from "./names.js";

/** @type {Record<Scope, string>} */
export const SCOPE_TITLES = { project: "Project", personal: "Personal", private: "Private" };

export const allScopes = () =>
  /** @type {Scope[]} */ (Object.keys(SCOPE_TITLES)).filter((scope) => scope === "project" || pathOf(scope));

/** @param {Scope} scope */
export const pathOf = (scope) =>
  server.status?.[scope === "project" ? "file" : /** @type {const} */ (`${scope}File`)] ?? "";

/** @param {Scope} scope */
const fileName = (scope) => pathOf(scope).split(/[\\/]/).at(-1);

/** @param {Scope[]} scopes */
const described = ([scope, second, third]) =>
  third ? "All files" : second ? "Both files" : `${SCOPE_TITLES[scope]}: ${fileName(scope)}`;

/** Where a new text about an entity goes unless the user says otherwise. @param {{scopes: Scope[]}} entity @returns {Scope} */
export const saferScope = ({ scopes }) => scopes.find(isOwn) ?? "project";

/** @param {string} label @param {Scope[][]} choices */
function choiceOfFiles(label, choices) {
  const options = choices.map((scopes) => h("option", { title: scopes.map(pathOf).join("\n") }, described(scopes)));
  const select = h("select", { "aria-label": label }, options);
  const only = h("span", { class: "clip", title: pathOf(choices[0][0]) }, described(choices[0]));
  const element = h("label", "line file-choice", label, choices.length > 1 ? select : only);
  return { element, select, scopes: () => choices[select.selectedIndex] };
}

/** For a change to what these files hold already: all of them, or one. @param {string} label @param {Scope[]} holders */
export const holdersChoice = (label, holders) =>
  choiceOfFiles(label, holders.length > 1 ? [holders, ...holders.map((scope) => [scope])] : [holders]);

/** For something new, which can go in any file. @param {Scope} first */
export function fileChoice(first) {
  const all = allScopes();
  const { element, select, scopes } = choiceOfFiles(
    "Save in",
    all.map((scope) => [scope]),
  );
  let isChosen = false;
  select.onchange = () => (isChosen = true);
  const set = (/** @type {Scope} */ scope) => (select.selectedIndex = Math.max(0, all.indexOf(scope)));
  set(first);
  return {
    element,
    scope: () => scopes()[0],
    set,
    /** Unless the user has made a choice. @param {Scope} scope */
    suggest: (scope) => isChosen || set(scope),
  };
}

/** @param {string} text What is personal. @returns {Promise<boolean>} */
export const agreesToShare = (text) =>
  new Promise((resolve) => {
    const own = allScopes().filter(isOwn).join(" or ");
    const dialog = openDialog(
      "Share something personal?",
      h("p", "callout text", icon("lock"), `${quoted(text)} is only in your ${own} memory.`),
      h("p", "text", "This would put it in ", h("code", "", fileName("project")), ", which your team may read."),
      h(
        "div",
        "actions",
        // The first has the focus, so that a second Enter shares nothing.
        button("Keep it personal", () => dialog.close()),
        button("Share it", () => dialog.close("share"), "danger"),
      ),
    );
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "share"));
  });
