// The Markdown that models write, as elements. No recorded text becomes markup, and nothing is fetched.

import { h } from "../common/dom.js";
import { withState } from "../common/update.js";
import { button } from "../common/widgets.js";
import { longText } from "./text.js";

const LONGEST = 100_000;
const DEEPEST = 8;
const MOST_COLUMNS = 30;

const FENCE = /^( *)(`{3,}(?=[^`]*$)|~{3,})/;
const HEADING = /^ {0,3}(#{1,6}) +(.*)/s;
const RULE = /^ {0,3}(?:-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)([-*+]|\d{1,9}[.)]) +/;
const TASK = /^\[([ xX])\] /;
// Each alternative ends at its own opening mark or at a bound, so that no text takes long to read.
const INLINE = new RegExp(
  [
    /\\(?<escaped>[*_`[\]|~#<>])/,
    /(?<!`)(?<ticks>`{1,3})(?!`)(?<code>.{1,1000}?)(?<!`)\k<ticks>(?!`)/,
    /(?<image>!?)\[(?<label>[^[\]\n]*)\]\((?<target>(?:[^\s()]|\([^\s()]*\)){1,2000})\)/,
    /(?<bare>\bhttps?:\/\/[^\s<>"`*]{0,2000}[\w/=#])/,
    /(?<![\w/*])\*\*(?=[^\s/])(?<strong>(?:[^*\n]|\*(?!\*))+)(?<!\s)\*\*(?![\w/])/,
    /(?<![\w/*])\*(?=[^\s.,*/])(?<em>[^*`\n]+)(?<![\s/])\*(?![\w*])/,
    /(?<!\w)_(?=[^\s_])(?<underlined>[^_`\n]+)(?<!\s)_(?!\w)/,
    /~~(?<del>[^~\n]+)~~/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

/** A long text shows its first blocks, and the rest on request. @param {string} text @param {number} first Lines. */
export function markdown(text, first = 150) {
  if (text.length > LONGEST) return longText(text, 5000);
  const lines = text.split(/\r?\n/);
  return withState(lines.length < 1.2 * first, (whole, set) =>
    h(
      "div",
      "markdown",
      blocks(whole ? lines : lines.slice(0, first), 0),
      !whole && button(`Show more (${lines.length - first} lines left)`, () => set(true), "link"),
    ),
  );
}

/**
 * Reads the block that begins at a line, if it is of its kind. Returns the element, and the line after it.
 * @typedef {(lines: string[], at: number, depth: number) => [Element, number] | undefined} BlockReader
 */

/** @param {string[]} lines @param {number} depth @returns {Child[]} */
function blocks(lines, depth) {
  if (depth > DEEPEST) return [h("p", "", lines.join("\n"))];
  /** A paragraph is the list of its lines. @type {(Element | string[])[]} */
  const found = [];
  for (let at = 0; at < lines.length;) {
    let block;
    for (const read of [codeBlock, heading, rule, quote, list, table]) block ??= read(lines, at, depth);
    const last = found.at(-1);
    if (block) found.push(block[0]);
    else if (lines[at].trim() && Array.isArray(last) && lines[at - 1].trim()) last.push(lines[at]);
    else if (lines[at].trim()) found.push([lines[at]]);
    at = block?.[1] ?? at + 1;
  }
  return found.map((each) => (Array.isArray(each) ? h("p", "", inline(each.join("\n"))) : each));
}

/** The first line from `at` on that fails the test. @param {string[]} lines @param {number} at @param {(line: string) => unknown} test */
function endOf(lines, at, test) {
  while (at < lines.length && test(lines[at])) at++;
  return at;
}

/** @param {string} line */
const indentOf = (line) => line.length - line.trimStart().length;

/** @param {string} line @param {number} most */
const outdented = (line, most) => line.slice(Math.min(most, indentOf(line)));

/** @type {BlockReader} */
function codeBlock(lines, at) {
  const [, indent, fence] = lines[at].match(FENCE) ?? [];
  if (!fence) return;
  const end = endOf(lines, at + 1, (line) => !(line.trim().startsWith(fence) && /^[`~]+$/.test(line.trim())));
  const code = lines.slice(at + 1, end).map((line) => outdented(line, indent.length));
  return [h("pre", "", h("code", "", code.join("\n"))), end + 1];
}

/** The page's own headings rank above these. @type {BlockReader} */
function heading(lines, at) {
  const [, marks, text] = lines[at].match(HEADING) ?? [];
  if (marks) return [h(marks.length < 3 ? "h4" : "h5", "", inline(text)), at + 1];
}

/** @type {BlockReader} */
const rule = (lines, at) => (RULE.test(lines[at]) ? [h("hr"), at + 1] : undefined);

/** @type {BlockReader} */
function quote(lines, at, depth) {
  const end = endOf(lines, at, (line) => QUOTE.test(line));
  const inside = lines.slice(at, end).map((line) => line.replace(QUOTE, ""));
  if (end > at) return [h("blockquote", "", blocks(inside, depth + 1)), end];
}

/** Each item shows the number that was written. @type {BlockReader} */
function list(lines, at, depth) {
  const isNumbered = (/** @type {string} */ line) => /^ *\d/.test(line);
  const numbered = isNumbered(lines[at]);
  const items = [];
  for (let found; (found = lines[at]?.match(ITEM)) && isNumbered(lines[at]) === numbered;) {
    const [opening, indent, marker] = found;
    const end = endOf(lines, at + 1, (line) => !line.trim() || indentOf(line) > indent.length + 1);
    const first = lines[at].slice(opening.length).replace(TASK, (_, mark) => (mark === " " ? "☐ " : "☑ "));
    const rest = lines.slice(at + 1, end).map((line) => outdented(line, opening.length));
    items.push(h("li", { value: numbered && parseInt(marker) }, blocks([first, ...rest], depth + 1)));
    at = end;
  }
  if (items.length) return [h(numbered ? "ol" : "ul", "", items), at];
}

/** @param {string} line */
const cellsOf = (line) =>
  line
    .trim()
    .replace(/^\||(?<!\\)\|$/g, "")
    .split(/(?<!\\)\|/)
    .map((cell) => cell.trim().replaceAll("\\|", "|"));

/** @type {BlockReader} */
function table(lines, at) {
  const isRow = (line = "") => line.includes("|");
  const rules = isRow(lines[at]) && isRow(lines[at + 1]) ? cellsOf(lines[at + 1]) : [];
  if (!rules.length || rules.length > MOST_COLUMNS || !rules.every((cell) => /^:?-+:?$/.test(cell))) return;
  const end = endOf(lines, at + 2, isRow);
  /** @param {"th" | "td"} tag */
  const row = (tag) => (/** @type {string} */ line) =>
    h(
      "tr",
      "",
      cellsOf(line).map((cell, place) => h(tag, /^-+:$/.test(rules[place]) ? "figure" : "", inline(cell))),
    );
  const body = lines.slice(at + 2, end).map(row("td"));
  return [h("div", "wide", h("table", "", h("thead", "", row("th")(lines[at])), h("tbody", "", body))), end];
}

/** @param {string} text @returns {Child[]} */
function inline(text, depth = 0) {
  /** @type {Child[]} */
  const parts = [];
  let at = 0;
  for (const { 0: whole, index, groups = {} } of depth < DEEPEST ? text.matchAll(INLINE) : []) {
    const { escaped, code, image, label, target, bare, strong, em, underlined, del } = groups;
    parts.push(text.slice(at, index));
    at = index + whole.length;
    if (escaped) parts.push(escaped);
    else if (code) parts.push(h("code", "", code));
    else if (bare) parts.push(link(bare, bare));
    else if (!target)
      parts.push(h(strong ? "strong" : del ? "s" : "em", "", inline(strong ?? em ?? underlined ?? del, depth + 1)));
    // An image is never fetched, and only a web address can be followed.
    else if (/^https?:\/\//i.test(target))
      parts.push(link(target, [image && "Image: ", label ? inline(label, depth + 1) : target]));
    else parts.push(whole);
  }
  return [...parts, text.slice(at)];
}

/** @param {string} href @param {Child} label */
const link = (href, label) => h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, label);
