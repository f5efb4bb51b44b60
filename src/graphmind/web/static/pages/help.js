import { h } from "../common/dom.js";
import { infoDialog } from "../common/forms.js";
import { section } from "../common/widgets.js";

const KEYS = {
  Everywhere: [
    ["O", "Overview"],
    ["H", "Chats"],
    ["R", "Runs"],
    ["M", "Memory"],
    ["/", "Search or filter"],
    ["J K", "Next, previous"],
    ["Esc", "Close the selection"],
    ["T", "Light or dark"],
    ["C", "Continue a paused call"],
  ],
  "A run": [
    ["E", "Next failure"],
    ["G", "Show or hide the graph"],
    ["V", "Timeline or transcript"],
    ["↑ ↓", "Move in the timeline"],
    ["← →", "Fold, unfold"],
  ],
  "A graph in focus": [
    ["← ↑ ↓ →", "Pan"],
    ["+ -", "Zoom"],
    ["0", "Fit to view"],
  ],
  Memory: [["N", "New entity"]],
};

export function showHelp() {
  const groups = Object.entries(KEYS).map(([title, keys]) =>
    section(
      title,
      keys.map(([key, does]) =>
        h(
          "p",
          "line",
          does,
          h("span", "push"),
          key.split(" ").map((each) => h("kbd", "", each)),
        ),
      ),
    ),
  );
  infoDialog("Keys", h("div", "help", groups));
}
