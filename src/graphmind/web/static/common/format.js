// Numbers and times for reading.

const WHOLE = new Intl.NumberFormat("en-US");
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 });
const SMALL = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const FEW_CENTS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 2 });
const CENTS = new Intl.NumberFormat("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MINUTE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {number} amount */
export const number = (amount) => WHOLE.format(amount);

/** @param {number} amount */
export const compact = (amount) => (amount < 10_000 ? WHOLE : COMPACT).format(amount);

/** @param {number} amount @param {string} one */
export const counted = (amount, one, many = `${one}s`) => `${number(amount)} ${amount === 1 ? one : many}`;

/** @param {number} usd */
export const dollars = (usd) => `$${(usd > 0 && usd < 0.0995 ? FEW_CENTS : CENTS).format(usd)}`;

/** With a plus if some calls have no price, and nothing if none has. @param {{costUsd?: number | null, unpricedCalls?: number}} of */
export const costOf = ({ costUsd, unpricedCalls }) =>
  costUsd != null && `${dollars(costUsd)}${unpricedCalls ? "+" : ""}`;

/** @param {number} amount */
export const decimal = (amount) => (Math.abs(amount) < 1000 ? SMALL : WHOLE).format(amount);

/** @param {Usage | null} [usage] */
export const totalTokens = (usage) => (usage ? usage.inputTokens + usage.outputTokens : 0);

/** @param {number} bytes */
export const size = (bytes) =>
  bytes < 1000
    ? `${Math.floor(bytes)} bytes`
    : bytes < 1e6
      ? `${Math.round(bytes / 1e3)} KB`
      : `${(bytes / 1e6).toFixed(1)} MB`;

/** A duration that may be only a lower bound. @param {number} ms @param {boolean} [atLeast] */
export const bounded = (ms, atLeast) => `${atLeast ? "≥ " : ""}${duration(ms)}`;

/** @param {{durationMs?: number, durationAtLeast?: boolean}} run */
export const durationOf = ({ durationMs, durationAtLeast }) =>
  durationMs !== undefined && bounded(durationMs, durationAtLeast);

/** @param {number} ms */
export function duration(ms) {
  if (ms < 10) return `${Number(ms.toFixed(ms < 1 ? 2 : 1))} ms`;
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(ms < 10_000 ? 2 : 1))} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {string} iso */
export const moment = (iso) => MOMENT.format(new Date(iso));

/** @param {string} iso */
export const dayAndTime = (iso) => MINUTE.format(new Date(iso));

/** @param {string} iso */
export function age(iso) {
  const seconds = (Date.now() - Date.parse(iso)) / 1000;
  if (seconds < -60) return "in the future";
  if (seconds < 10) return "just now";
  if (seconds < 60) return `${Math.floor(seconds)} s ago`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 86_400) return `${Math.floor(seconds / 3600)} h ago`;
  const days = Math.floor(seconds / 86_400);
  return days < 14 ? `${counted(days, "day")} ago` : DAY.format(new Date(iso));
}

/** @param {string} text @param {number} most */
export const clipped = (text, most) => (text.length > most ? `${text.slice(0, cut(text, most - 1))}…` : text);

/** The place, or the next one if cutting there would halve a character. @param {string} text @param {number} place */
export const cut = (text, place) => place + Number(/[\udc00-\udfff]/.test(text[place] ?? ""));
