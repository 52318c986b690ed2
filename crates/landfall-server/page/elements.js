// Building the page. Text only ever becomes text nodes, and the content security policy forbids any other way.

import { Problem } from "./api.js";

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), ...children);
}

/** @template {Element} Parent @param {Parent} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
  return parent;
}

/** @param {string} text */
export const heading = (text) => h("h1", { tabIndex: -1 }, text);

/** @param {string} phase */
export const badge = (phase) => h("span", { className: `badge ${phase}` }, phase);

/** @param {[string, string][]} choices Each value with its label. @param {Partial<HTMLSelectElement>} properties */
export function select(choices, properties) {
  return h("select", properties, ...choices.map(([value, label]) => h("option", { value }, label)));
}

/** @param {string} time */
export function clock(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  const text = date.toLocaleString(undefined, isToday ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" });
  return h("time", { dateTime: time, title: time }, text);
}

/** @param {import("./api.js").Workload} workload */
export const titleOf = (workload) => workload.name ?? workload.notebook ?? workload.template ?? workload.image ?? workload.id;

/** @param {import("./api.js").Workload} workload */
export function timeTaken({ startedAt, finishedAt }) {
  if (!startedAt || !finishedAt) return null;
  const seconds = Math.round((Date.parse(finishedAt) - Date.parse(startedAt)) / 1000);
  if (seconds < 120) return `${seconds} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 120 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?…]$/.test(text) ? "" : ".");

/** @param {unknown} error */
export const wordsOf = (error) => sentence(error instanceof Error ? error.message : String(error));

export const errorLine = () => h("p", { className: "error", role: "alert" });

/** @param {HTMLElement} line @param {unknown} error */
export function showError(line, error) {
  line.classList.toggle("passing", error instanceof Problem && error.mayPass);
  fill(line, wordsOf(error)).scrollIntoView({ block: "nearest" });
}

/** Calls `draw` only with a new value, so that a poll disturbs no selection or focus. @template T @param {(value: T) => void} draw */
export function onChange(draw) {
  let drawn = "";
  return (/** @type {T} */ value) => {
    if (drawn !== (drawn = JSON.stringify(value))) draw(value);
  };
}

export const hashQuery = () => new URLSearchParams(location.hash.split("?")[1]);
