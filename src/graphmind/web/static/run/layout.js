// Where a run's nodes go: a tree from left to right, each node under the one that first called it.

export const CARD = { width: 164, height: 40 };
const GAP = { x: 44, y: 8 };
const MOST_SHOWN = 60;
const MOST_CHILDREN = 12;
const MOST_URGENT = 10;
const MOST_ANCESTORS = 8;

/**
 * @param {RunNode[]} nodes
 * @param {string[]} wanted Ids to show however large the run is, the most important first.
 * @returns {Map<RunNode, XY>}
 */
export function layOut(nodes, wanted) {
  const byId = new Map(nodes.map((node) => [node.nodeId, node]));
  const parentOf = (/** @type {RunNode} */ node) => byId.get(node.parentId ?? "");
  const shown =
    nodes.length > MOST_SHOWN
      ? choose(
          nodes,
          wanted.map((id) => byId.get(id)),
          parentOf,
        )
      : nodes;

  /** @type {Map<RunNode, XY>} */
  const places = new Map();
  let rows = 0;
  /** @param {RunNode} node @param {number} depth @returns {number} */
  const place = (node, depth) => {
    const spot = { x: depth * (CARD.width + GAP.x), y: 0 };
    places.set(node, spot);
    const below = shown.flatMap((child) =>
      parentOf(child) === node && !places.has(child) ? place(child, depth + 1) : [],
    );
    spot.y = below.length ? (below[0] + below[below.length - 1]) / 2 : rows++ * (CARD.height + GAP.y);
    return spot.y;
  };
  const tops = shown.filter((node) => !shown.some((other) => other === parentOf(node)));
  // What is left after the tops are nodes that call each other in a circle.
  for (const node of [...tops, ...shown]) if (!places.has(node)) place(node, 0);
  return places;
}

/**
 * @param {RunNode[]} nodes
 * @param {(RunNode | undefined)[]} wanted
 * @param {(node: RunNode) => RunNode | undefined} parentOf
 */
function choose(nodes, wanted, parentOf) {
  const chosen = new Set();
  /** @type {Map<RunNode | undefined, number>} */
  const children = new Map();
  for (const node of nodes) {
    const parent = parentOf(node);
    const siblings = children.get(parent) ?? 0;
    if (chosen.size === MOST_SHOWN || siblings === MOST_CHILDREN || (parent && !chosen.has(parent))) continue;
    children.set(parent, siblings + 1);
    chosen.add(node);
  }
  for (let node of wanted.slice(0, MOST_URGENT)) {
    for (let up = 0; node && up <= MOST_ANCESTORS; up++, node = parentOf(node)) chosen.add(node);
  }
  return nodes.filter((node) => chosen.has(node));
}
