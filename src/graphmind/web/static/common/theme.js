import { iconButton } from "./widgets.js";

const KEY = "graphmind-theme";
const root = document.documentElement;

/** The system's theme holds until the user chooses one. */
export function themeButton() {
  stored((storage) => (root.dataset.theme = storage.getItem(KEY) ?? ""));
  return iconButton("theme", "Switch between light and dark", switchTheme);
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  const chosen = next === system ? "" : next;
  root.dataset.theme = chosen;
  stored((storage) => storage.setItem(KEY, chosen));
}

/** @param {(storage: Storage) => void} use */
export function stored(use) {
  try {
    use(localStorage);
  } catch {
    // Storage can be turned off. The choice then lasts for this page.
  }
}
