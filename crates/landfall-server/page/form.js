// Labelled fields, and refusals beside them.

import { Problem } from "./api.js";
import { fill, h, sentence, showError } from "./elements.js";

/** @type {Partial<HTMLInputElement & HTMLTextAreaElement>} */
export const CODE = { className: "code", spellcheck: false, autocapitalize: "off", autocomplete: "off" };

let count = 0;

/** @param {string} field @param {string} why */
export const refusal = (field, why) => new Problem(0, { field, detail: `${field}: ${why}` });

/** @param {string} label @param {HTMLElement} control @param {?string} [help] */
export function field(label, control, help) {
  const id = (control.id = `field-${++count}`);
  control.setAttribute("aria-describedby", `${id}-error ${id}-help`);
  const error = h("p", { id: `${id}-error`, className: "error" });
  return h("div", { className: "field" }, h("label", { htmlFor: id }, label), control, error, h("small", { id: `${id}-help` }, help));
}

/** @param {HTMLFormElement} form */
export function clearRefusals(form) {
  form.querySelectorAll("[aria-invalid]").forEach((control) => control.removeAttribute("aria-invalid"));
  form.querySelectorAll(".error").forEach((line) => fill(line).classList.remove("passing"));
}

/** Shows a problem beside its field, under that field's label, or else in `line`. @param {HTMLFormElement} form @param {HTMLElement} line @param {unknown} problem */
export function refuse(form, line, problem) {
  const path = (problem instanceof Problem && problem.field) || "";
  const names = [path, path.split(/[.[]/)[0] ?? ""];
  const control = /** @type {HTMLInputElement | undefined} */ (names.map((name) => form.elements.namedItem(name)).find(Boolean));
  const own = control && document.getElementById(`${control.id}-error`);
  if (!control || !own || !(problem instanceof Problem)) return showError(line, problem);
  const why = problem.message.slice(path.length + 2);
  const lacksSubject = /^(is|are|must|has|holds|does|takes) /.test(why);
  fill(own, sentence(lacksSubject ? `${control.labels?.[0]?.textContent} ${why}` : why));
  Object.assign(control, { ariaInvalid: "true" }).focus();
  own.scrollIntoView({ block: "nearest" });
}
