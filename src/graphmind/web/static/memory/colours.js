import { h } from "../common/dom.js";

// Far apart for the first few; later types go round the colour wheel.
const HUES = [265, 150, 55, 340, 215, 100, 20, 305, 185];

/** A type keeps its colour for as long as the viewer is open. @type {Map<string, number>} */
const places = new Map();

/** @param {string} type */
export function typeStyle(type) {
  const place = places.get(type) ?? places.size;
  places.set(type, place);
  return { "--hue": HUES[place] ?? (place * 137) % 360 };
}

/** @param {string} type */
export const typeDot = (type) => h("span", { class: "dot", style: typeStyle(type), title: type });
