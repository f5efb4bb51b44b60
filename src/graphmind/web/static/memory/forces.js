// A force layout: relations pull, entities push each other away, and a weak pull keeps loose parts near.

/** @typedef {XY & {dx: number, dy: number, links: number}} Body */

const LINK = 90;
const ROUNDS = 260;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));

/**
 * The same graph always gets the same picture. Entities that have a place keep it, unless most are new.
 * @param {string[]} names @param {Relation[]} relations @param {Map<string, XY>} known @returns {Map<string, XY>}
 */
export function arrange(names, relations, known) {
  const settled = new Set(names.filter((name) => known.has(name)));
  if (settled.size < names.length / 2) settled.clear();
  /** @type {Map<string, Body>} */
  const bodies = new Map();
  names.forEach((name, place) => {
    const anchor = relations.find(
      ({ from, to }) => (from === name && settled.has(to)) || (to === name && settled.has(from)),
    );
    const near = anchor && known.get(anchor.from === name ? anchor.to : anchor.from);
    const [radius, angle] = [near ? LINK : (LINK / 2) * Math.sqrt(place + 0.5), place * GOLDEN_ANGLE];
    const fresh = { x: (near?.x ?? 0) + radius * Math.cos(angle), y: (near?.y ?? 0) + radius * Math.sin(angle) };
    bodies.set(name, { ...((settled.has(name) && known.get(name)) || fresh), dx: 0, dy: 0, links: 0 });
  });
  const all = [...bodies.values()];
  const moving = all.filter((_, place) => !settled.has(names[place]));
  const springs = [
    ...new Map(relations.map(({ from, to }) => [JSON.stringify([from, to].sort()), [from, to]])).values(),
  ]
    .map((ends) => ends.flatMap((name) => bodies.get(name) ?? []))
    .filter(([a, b]) => b && a !== b);
  for (const body of springs.flat()) body.links++;

  for (let round = 0; moving.length && round < ROUNDS; round++) {
    for (const body of moving) repel(body, all);
    for (const [a, b] of springs) attract(a, b);
    const reach = 2 * LINK * (1 - round / ROUNDS) ** 2;
    for (const body of moving) {
      const share = Math.min(0.3, reach / (Math.hypot(body.dx, body.dy) || 1));
      body.x += body.dx * share;
      body.y += body.dy * share;
    }
  }
  return bodies;
}

/** @param {Body} body @param {Body[]} others */
function repel(body, others) {
  let [dx, dy] = [-0.7 * body.x, -0.7 * body.y];
  for (const other of others) {
    const x = body.x - other.x;
    const y = body.y - other.y;
    const push = (LINK * LINK) / (x * x + y * y + 1);
    dx += x * push;
    dy += y * push;
  }
  body.dx = dx;
  body.dy = dy;
}

/** @param {Body} a @param {Body} b */
function attract(a, b) {
  const x = b.x - a.x;
  const y = b.y - a.y;
  // Weaker between the well connected, or a dense group would shrink to a heap.
  const pull = Math.sqrt(x * x + y * y) / LINK / Math.max(1, Math.min(a.links, b.links) - 1);
  a.dx += x * pull;
  a.dy += y * pull;
  b.dx -= x * pull;
  b.dy -= y * pull;
}
