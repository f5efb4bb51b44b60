import { post } from "../common/api.js";
import { h } from "../common/dom.js";
import { attempt } from "../common/forms.js";
import { icon } from "../common/icons.js";

/**
 * Two buttons that score a run, beside any score that it has from elsewhere. A second click takes the thumb back.
 * @param {Run} run
 */
export function thumbs({ id: runId, thumb: given }) {
  /** @param {string} name @param {string} label @param {number} value */
  const thumb = (name, label, value) =>
    h(
      "button",
      {
        type: "button",
        class: `icon-button ${name}`,
        title: label,
        "aria-label": label,
        "aria-pressed": given === value,
        onclick: () => attempt(() => post("thumb", { runId, value: given === value ? null : value })),
      },
      icon(name),
    );
  return h("div", "thumbs needs-write", thumb("thumb-up", "Helpful", 1), thumb("thumb-down", "Not helpful", 0));
}
