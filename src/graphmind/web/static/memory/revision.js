// The form that corrects a fact, replaces it, or moves it to the other file.

import { h } from "../common/dom.js";
import { form, sentenceBox, submitButton } from "../common/forms.js";
import { button } from "../common/widgets.js";
import { fileChoice } from "./files.js";
import { filledIn } from "./writes.js";

/**
 * @typedef {object} RevisionOwner
 * @property {(fact: Fact, text: string, scope: Scope, retire: boolean) => Promise<unknown>} save
 * @property {(fact: Fact) => void} close
 */

/** @param {Fact} fact @param {RevisionOwner} owner It changes when entities are merged. */
export function revisionForm(fact, owner) {
  const box = sentenceBox("New text of the fact", fact.observation);
  const file = fileChoice(fact.scope ?? "project");
  let retire = false;
  const close = () => revision.owner.close(fact);
  const save = () => revision.owner.save(fact, filledIn(box.value, "A fact"), file.scope(), retire).then(close);
  function replace() {
    retire = true;
    box.form?.requestSubmit();
    retire = false;
  }
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    event.preventDefault();
    close();
  });
  const element = form(
    "inline-form revision",
    save,
    box,
    file.element,
    submitButton("Correct"),
    button("Replace", replace),
    button("Cancel", close),
    h("p", "muted", "Correct overwrites the old fact. Replace keeps it on record, as one that used to be true."),
  );
  const revision = { element, box, owner };
  return revision;
}
