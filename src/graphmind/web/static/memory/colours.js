import { h } from "../common/dom.js";

const HUES = [265, 155, 55, 345, 210, 305, 100];
// Once the hues run out they come again, darker and then lighter.
const SHADES = [0, -0.17, 0.14];

/** A type keeps its colour for as long as the viewer is open. @type {Map<string, number>} */
const places = new Map();

/** @param {string} type */
export function typeStyle(type) {
  const place = places.get(type) ?? places.size;
  places.set(type, place);
  const round = Math.floor(place / HUES.length);
  return { "--hue": HUES[place % HUES.length] + 20 * round, "--shade": SHADES[round % SHADES.length] };
}

/** @param {string} type */
export const typeDot = (type) => h("span", { class: "dot", style: typeStyle(type), title: type });
