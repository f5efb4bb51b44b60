/**
 * Like JSON.parse, but an integer too long for a float keeps its digits, where the browser can do that.
 * @param {string} text @returns {any}
 */
export function parse(text) {
  const raw = JSON.rawJSON;
  if (!raw || !/(?:^|[:,[])\s*-?\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, /** @type {any} */ context = {}) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context.source)
      ? raw(context.source)
      : value,
  );
}

/**
 * The object or array that a string holds as JSON; anything else as it is.
 * @param {unknown} value
 * @returns {unknown}
 */
export function opened(value) {
  try {
    return typeof value === "string" && /^\s*[[{]/.test(value) ? parse(value) : value;
  } catch {
    return value;
  }
}

/** An object or an array. @param {unknown} value @returns {value is Record<string, any>} */
export const isNested = (value) => typeof value === "object" && value !== null && !JSON.isRawJSON?.(value);

/** @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value ?? null, null, 2));
