// The drawing of the graph. Dots and labels keep their size, so zooming in makes room for more labels.

import { classes, svg } from "../common/dom.js";
import { update } from "../common/update.js";
import { clipped } from "../common/format.js";
import { Viewport } from "../common/viewport.js";
import { typeStyle } from "./colours.js";
import { arrange } from "./forces.js";
import { labelRoom, shortened } from "./labels.js";
import { abridged, isOwn } from "./names.js";

/** @typedef {{selected?: string, lit?: Set<string>, link: (name: string) => string}} Marks */
/** @typedef {XY & {entity: Entity, radius: number}} Dot */
/** @typedef {XY & {d: string, text: string, look: string, scope?: Scope | null}} Line */

const MARGIN = { x: 85, y: 56 };
const CLOSEST_FIT = 2;
const MOST_LINES = 1200;
const SMALL_GRAPH = 40;
const ALWAYS_NAMED = 20;
const PADLOCK = "M-3-.8h6v4.4h-6zM-1.8-.8v-1.2a1.8 1.8 0 0 1 3.6 0v1.2";

export function picture() {
  const layer = svg("g");
  const arrow = svg(
    "marker",
    {
      id: "arrow",
      viewBox: "0 0 8 8",
      refX: 7,
      refY: 4,
      markerWidth: 7,
      markerHeight: 7,
      markerUnits: "userSpaceOnUse",
      orient: "auto",
    },
    svg("path", { d: "M0 .5 8 4 0 7.5z" }),
  );
  const view = new Viewport("Graph of the memory", svg("svg", "picture", svg("defs", "", arrow), layer), {
    draw,
    fit: () => frame(),
    resized: () => frame(focus()),
  });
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
  const focus = () => (graph.entities.length > SMALL_GRAPH && marks.lit?.size ? marks.lit : undefined);
  const isDim = (/** @type {string} */ name) => !!marks.lit && !marks.lit.has(name);
  const touchesSelected = (/** @type {Relation} */ { from, to }) => from === marks.selected || to === marks.selected;

  /** @param {Set<string>} [names] */
  function frame(names) {
    const spots = [...places].filter(([name]) => names?.has(name) ?? true).map(([, spot]) => spot);
    const [xs, ys] = [spots.map(({ x }) => x), spots.map(({ y }) => y)];
    if (!spots.length) return draw();
    view.fit(
      { left: Math.min(...xs), right: Math.max(...xs), top: Math.min(...ys), bottom: Math.max(...ys) },
      MARGIN,
      CLOSEST_FIT,
    );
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
      const radius = size * Math.min(13, 6 + 2 * Math.sqrt(degrees.get(entity.name) ?? 0));
      dots.set(entity.name, { entity, x: x * view.zoom, y: y * view.zoom, radius });
    }
    const lines = linesBetween(dots);
    const labels = placeLabels([...dots.values()], lines);
    update(
      layer,
      svg(
        "g",
        "",
        lines.map((line) => relationLine(line, labels.has(line))),
      ),
      svg(
        "g",
        "",
        [...dots.values()].map((dot) => entityDot(dot, labels.get(dot))),
      ),
    );
  }

  /** @param {Map<string, Dot>} dots @returns {Line[]} */
  function linesBetween(dots) {
    /** @type {Map<string, number>} */
    const twins = new Map();
    const relations = [...graph.relations].sort((a, b) => Number(touchesSelected(b)) - Number(touchesSelected(a)));
    return relations.slice(0, MOST_LINES).flatMap((relation) => {
      const [from, end] = [dots.get(relation.from), dots.get(relation.to)];
      const pair = JSON.stringify([relation.from, relation.to].sort());
      const twin = twins.get(pair) ?? 0;
      twins.set(pair, twin + 1);
      const look = touchesSelected(relation) ? "lit" : isDim(relation.from) || isDim(relation.to) ? "dim" : "";
      return from && end ? { ...curve(from, end, twin), text: relation.relationType, look, scope: relation.scope } : [];
    });
  }

  /** What is selected goes first, then the best connected. @param {Dot[]} dots @param {Line[]} lines */
  function placeLabels(dots, lines) {
    const room = labelRoom(dots);
    const small = dots.length <= SMALL_GRAPH;
    /** @type {Map<Dot | Line, XY | undefined>} */
    const labels = new Map();
    const name = (/** @type {Dot} */ dot, /** @type {number} */ place) =>
      labels.set(dot, room.beside(dot, dot.entity.name, place < ALWAYS_NAMED && !isDim(dot.entity.name)));
    const describe = (/** @type {Line} */ line) => room.at(line, line.text) && labels.set(line, line);
    const rank = (/** @type {Dot} */ dot) => (dot.entity.name === marks.selected ? Infinity : dot.radius);
    const ranked = dots.toSorted((a, b) => rank(b) - rank(a));
    const lit = lines.filter((line) => line.look === "lit");
    if (small) lit.forEach(describe);
    // A crowded picture names few, and more as it is zoomed in.
    const most = small || marks.lit ? Infinity : Math.max(ALWAYS_NAMED, 300 * view.zoom ** 2);
    ranked
      .filter((dot) => !isDim(dot.entity.name))
      .slice(0, most)
      .forEach(name);
    if (small) ranked.filter((dot) => isDim(dot.entity.name)).forEach(name);
    (small ? lines.filter((line) => !line.look) : lit).forEach(describe);
    return labels;
  }

  /** @param {Dot} dot @param {XY | undefined} label */
  function entityDot({ entity: { name, entityType, scope }, x, y, radius }, label) {
    const selected = name === marks.selected;
    const properties = {
      class: classes("entity", scope, isDim(name) && "dim", !label && !selected && "unnamed"),
      href: marks.link(name),
      // The list beside the picture is the way for keys.
      tabindex: -1,
      "aria-label": name,
      "aria-current": selected,
      transform: `translate(${x} ${y})`,
      style: typeStyle(entityType),
    };
    const title = svg(
      "title",
      "",
      `${abridged(name, 200)} (${clipped(entityType, 60)}${isOwn(scope) ? `, ${scope}` : ""})`,
    );
    return svg(
      "a",
      properties,
      title,
      svg("circle", { r: radius }),
      isOwn(scope) && svg("path", { class: "padlock", d: PADLOCK, transform: `scale(${radius / 8})` }),
      svg("text", label ?? { y: radius + 9 }, shortened(name)),
    );
  }

  /** @param {Graph} latest @param {Marks} latestMarks */
  function show(latest, latestMarks) {
    const subject = () => JSON.stringify(marks.selected ?? [...(marks.lit ?? [])]);
    const before = subject();
    [graph, marks, degrees, drawnZoom] = [latest, latestMarks, new Map(), 0];
    for (const { from, to } of graph.relations)
      for (const name of [from, to]) degrees.set(name, (degrees.get(name) ?? 0) + 1);
    places = arrange(
      graph.entities.map(({ name }) => name),
      graph.relations.slice(0, MOST_LINES),
      places,
    );
    const spot = before !== subject() && places.get(marks.selected ?? "");
    if (!view.touched || (before !== subject() && focus())) frame(focus());
    else if (spot) view.reveal({ left: spot.x, right: spot.x, top: spot.y, bottom: spot.y }, MARGIN.y);
    else draw();
  }

  return { element: view.element, show };
}

/** @param {Line} line @param {boolean} labelled */
const relationLine = ({ d, x, y, text, look, scope }, labelled) =>
  svg(
    "g",
    classes("relation", scope, look),
    svg("path", { d, "marker-end": "url(#arrow)" }),
    labelled && svg("text", { x, y }, shortened(text)),
  );

/**
 * A line from rim to rim, and its middle. Further lines between the same two bow out.
 * @param {Dot} from
 * @param {Dot} end
 * @param {number} twin
 */
function curve(from, end, twin) {
  if (from === end) {
    const [reach, top] = [34 + 16 * twin, from.y - from.radius];
    return {
      d: `M${from.x - 4} ${top}c${-reach / 2} ${-reach} ${reach / 2 + 8} ${-reach} 8 0`,
      x: from.x,
      y: top - reach,
    };
  }
  const length = Math.hypot(end.x - from.x, end.y - from.y) || 1;
  const [ux, uy] = [(end.x - from.x) / length, (end.y - from.y) / length];
  const bow = 22 * Math.ceil(twin / 2) * (twin % 2 ? 1 : -1) * (from.entity.name < end.entity.name ? 1 : -1);
  const [x, y] = [(from.x + end.x) / 2 - uy * bow, (from.y + end.y) / 2 + ux * bow];
  const gap = end.radius + 2;
  return { d: `M${from.x} ${from.y}Q${x - uy * bow} ${y + ux * bow} ${end.x - ux * gap} ${end.y - uy * gap}`, x, y };
}
