// The drawing of the graph. Dots and labels keep their size, so zooming in makes room for more labels.

import { classes, morph, svg } from "../common/dom.js";
import { clipped } from "../common/format.js";
import { Viewport } from "../common/viewport.js";
import { typeStyle } from "./colours.js";
import { arrange } from "./forces.js";

/** @typedef {{selected?: string, lit?: Set<string>, link: (name: string) => string}} Marks */
/** @typedef {XY & {entity: Entity, radius: number}} Dot */

const MARGIN = { x: 70, y: 56 };
const CLOSEST_FIT = 1.5;
const MOST_LINES = 1200;
const MOST_LINE_LABELS = 40;
const LETTER_PX = 6.4;

export function picture() {
  const layer = svg("g");
  const arrow = svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 7, markerHeight: 7, markerUnits: "userSpaceOnUse", orient: "auto" }, svg("path", { d: "M0 .5 8 4 0 7.5z" }));
  const view = new Viewport("Graph of the memory", svg("svg", "picture", svg("defs", "", arrow), layer), { draw, fit: () => frame(), resized: () => frame(focus()) });
  /** @type {Graph} */
  let graph = { entities: [], relations: [] };
  /** @type {Marks} */
  let marks = { link: String };
  /** @type {Map<string, XY>} */
  let places = new Map();
  /** @type {Map<string, number>} */
  let degrees = new Map();
  let drawnZoom = 0;

  /** A small graph is always shown whole. */
  const focus = () => (graph.entities.length > MOST_LINE_LABELS && marks.lit?.size ? marks.lit : undefined);
  const touchesSelected = (/** @type {Relation} */ { from, to }) => from === marks.selected || to === marks.selected;

  /** @param {Set<string>} [names] */
  function frame(names) {
    const spots = [...places].filter(([name]) => names?.has(name) ?? true).map(([, spot]) => spot);
    const [xs, ys] = [spots.map(({ x }) => x), spots.map(({ y }) => y)];
    if (!spots.length) return draw();
    view.fit({ left: Math.min(...xs), right: Math.max(...xs), top: Math.min(...ys), bottom: Math.max(...ys) }, MARGIN, CLOSEST_FIT);
  }

  function draw() {
    layer.setAttribute("transform", `translate(${view.x} ${view.y})`);
    if (drawnZoom === view.zoom) return;
    drawnZoom = view.zoom;
    const size = Math.max(0.55, Math.min(1, view.zoom * 1.6));
    /** @type {Map<string, Dot>} */
    const dots = new Map();
    for (const entity of graph.entities) {
      const { x, y } = places.get(entity.name) ?? { x: 0, y: 0 };
      const radius = size * Math.min(16, 6 + 2 * Math.sqrt(degrees.get(entity.name) ?? 0));
      dots.set(entity.name, { entity, x: x * view.zoom, y: y * view.zoom, radius });
    }
    const hasRoom = roomFinder([...dots.values()]);
    const rank = (/** @type {Dot} */ { entity: { name }, radius }) => (name === marks.selected ? 200 : marks.lit?.has(name) ? 100 : 0) + radius;
    const named = new Set([...dots.values()].sort((a, b) => rank(b) - rank(a)).filter((dot) => hasRoom(dot.x, dot.y + dot.radius + 10, dot.entity.name, rank(dot) >= 100 || dots.size <= MOST_LINE_LABELS)));
    morph(layer, svg("g", "", lines(dots, hasRoom)), svg("g", "", [...dots.values()].map((dot) => entityDot(dot, named.has(dot)))));
  }

  /** @param {Map<string, Dot>} dots @param {ReturnType<typeof roomFinder>} hasRoom */
  function lines(dots, hasRoom) {
    /** @type {Map<string, number>} */
    const twins = new Map();
    const relations = [...graph.relations].sort((a, b) => Number(touchesSelected(b)) - Number(touchesSelected(a)));
    return relations.slice(0, MOST_LINES).map((relation) => {
      const [from, end] = [dots.get(relation.from), dots.get(relation.to)];
      if (!from || !end) return null;
      const pair = JSON.stringify([relation.from, relation.to].sort());
      const twin = twins.get(pair) ?? 0;
      twins.set(pair, twin + 1);
      const { d, x, y } = curve(from, end, twin);
      const lit = touchesSelected(relation);
      const dim = marks.lit && !lit && (marks.selected !== undefined || !marks.lit.has(relation.from) || !marks.lit.has(relation.to));
      const labelled = (lit || (!dim && relations.length <= MOST_LINE_LABELS)) && hasRoom(x, y, relation.relationType, false);
      const label = labelled && svg("text", { x, y: y + 3 }, shortened(relation.relationType));
      return svg("g", classes("relation", lit && "lit", dim && "dim"), svg("path", { d, "marker-end": "url(#arrow)" }), label);
    });
  }

  /** @param {Dot} dot @param {boolean} named */
  function entityDot({ entity: { name, entityType }, x, y, radius }, named) {
    const properties = {
      class: classes("entity", marks.lit && !marks.lit.has(name) && "dim", !named && "unnamed"),
      href: marks.link(name),
      // The list beside the picture is the way for keys.
      tabindex: -1,
      "aria-label": name,
      "aria-current": name === marks.selected,
      transform: `translate(${x} ${y})`,
      style: typeStyle(entityType),
    };
    return svg("a", properties, svg("title", "", `${clipped(name, 200)} (${clipped(entityType, 60)})`), svg("circle", { r: radius }), svg("text", { y: radius + 14 }, shortened(name)));
  }

  /** @param {Graph} latest @param {Marks} latestMarks */
  function show(latest, latestMarks) {
    const subject = () => JSON.stringify(marks.selected ?? [...(marks.lit ?? [])]);
    const before = subject();
    [graph, marks, degrees, drawnZoom] = [latest, latestMarks, new Map(), 0];
    for (const { from, to } of graph.relations) for (const name of [from, to]) degrees.set(name, (degrees.get(name) ?? 0) + 1);
    places = arrange(graph.entities.map(({ name }) => name), graph.relations.slice(0, MOST_LINES), places);
    if (!view.touched || (before !== subject() && focus())) frame(focus());
    else draw();
  }

  return { element: view.element, show };
}

/** @param {string} text */
const shortened = (text) => clipped(text, 26);

/** Tells whether a label fits at a place, and if so takes the room. @param {Dot[]} dots */
function roomFinder(dots) {
  const taken = dots.map(({ x, y, radius }) => ({ x, y, across: radius, down: radius, isDot: true }));
  return (/** @type {number} */ x, /** @type {number} */ y, /** @type {string} */ text, /** @type {boolean} */ overDots) => {
    const label = { x, y, across: (shortened(text).length * LETTER_PX) / 2 + 2, down: 7, isDot: false };
    const free = taken.every((other) => (overDots && other.isDot) || Math.abs(other.x - x) > other.across + label.across || Math.abs(other.y - y) > other.down + label.down);
    if (free) taken.push(label);
    return free;
  };
}

/** A line from rim to rim, and its middle. Further lines between the same two bow out. @param {Dot} from @param {Dot} end @param {number} twin */
function curve(from, end, twin) {
  if (from === end) {
    const [reach, top] = [34 + 16 * twin, from.y - from.radius];
    return { d: `M${from.x - 4} ${top}c${-reach / 2} ${-reach} ${reach / 2 + 8} ${-reach} 8 0`, x: from.x, y: top - reach };
  }
  const length = Math.hypot(end.x - from.x, end.y - from.y) || 1;
  const [ux, uy] = [(end.x - from.x) / length, (end.y - from.y) / length];
  const bow = 22 * Math.ceil(twin / 2) * (twin % 2 ? 1 : -1) * (from.entity.name < end.entity.name ? 1 : -1);
  const [x, y] = [(from.x + end.x) / 2 - uy * bow, (from.y + end.y) / 2 + ux * bow];
  const gap = end.radius + 2;
  return { d: `M${from.x} ${from.y}Q${x - uy * bow} ${y + ux * bow} ${end.x - ux * gap} ${end.y - uy * gap}`, x, y };
}
