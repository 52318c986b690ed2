import { Problem, ask } from "./api.js";
import { splitCommand } from "./command.js";
import { field, fill, h, heading, select, wordsOf } from "./elements.js";

/**
 * @typedef {{name: string, default: boolean, description: ?string, cpu: ?string, memory: ?string, gpu: number,
 *   deadline: ?string}} Profile
 * @typedef {{type: string, description: ?string, default: unknown, choices: ?unknown[]}} Parameter
 * @typedef {{name: string, description: ?string, parameters: Record<string, Parameter>}} Template
 * @typedef {{fields: HTMLElement[], read: () => Record<string, unknown>}} Section
 */

/** @type {Partial<HTMLInputElement & HTMLTextAreaElement>} */
const CODE = { className: "code", spellcheck: false, autocapitalize: "off", autocomplete: "off" };

/** @param {string} field @param {string} why */
const refusal = (field, why) => new Problem(0, { field, detail: `${field}: ${why}` });

/** @param {string} text */
function splitVariables(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  if (lines.some((line) => !line.includes("="))) throw refusal("env", "write each line as NAME=value");
  const pairs = lines.map((line) => [line.slice(0, line.indexOf("=")).trim(), line.slice(line.indexOf("=") + 1)]);
  const last = new Map(pairs.map(([name, value]) => [name, value]));
  const lost = pairs.find(([name, value]) => last.get(name) !== value);
  if (lost) throw refusal("env", `${lost[0]} is given twice; remove one of the two`);
  return Object.fromEntries(pairs);
}

/** Rejects a number that would lose precision. @param {{name: string, value: string}} control */
function numberIn({ name, value }) {
  if (value === "") return undefined;
  if (Math.abs(Number(value)) > Number.MAX_SAFE_INTEGER) throw refusal(name, "is too large to be sent exactly from this page");
  return Number(value);
}

/** @param {Profile} profile @returns {[string, string]} */
function profileChoice({ name, description, cpu, memory, gpu, deadline }) {
  const facts = [description, cpu && `${cpu} CPU`, memory, gpu && `${gpu} GPU`, deadline && `up to ${deadline}`].filter(Boolean);
  return [name, facts.length > 0 ? `${name}: ${facts.join(", ")}` : name];
}

/** @param {string} kind @param {{items: Profile[], allowedImages: ?string[]}} profiles @returns {Section} */
function imageSection(kind, { items, allowedImages }) {
  const image = h("input", { ...CODE, name: "image", required: true, placeholder: "python:3.13" });
  const command = h("textarea", { ...CODE, name: "command", rows: 2, placeholder: "python -c 'print(6 * 7)'" });
  // An input would turn the line breaks of a pasted script into spaces. Enter still launches.
  command.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    command.form?.requestSubmit();
  };
  const env = h("textarea", { ...CODE, name: "env", rows: 3, placeholder: "NAME=value" });
  const profile = select(items.map(profileChoice), { name: "profile" });
  profile.selectedIndex = Math.max(0, items.findIndex((item) => item.default));
  const isJob = kind === "job";
  const number = h("input", { type: "number", name: isJob ? "retries" : "port", min: "0", placeholder: isJob ? "0" : "8080" });
  return {
    fields: [
      field("Image", image, allowedImages && `Allowed: ${allowedImages.join(", ")}`),
      field("Command", command, "Optional. Quotes and backslashes work as in a shell, but nothing is expanded: use sh -c for that."),
      field("Environment", env, "Optional, one a line, taken as typed, with any quotes. The values are never shown again."),
      h("div", { className: "pair" }, field("Profile", profile), field(isJob ? "Retries" : "Port", number)),
    ],
    read: () => ({
      kind,
      image: image.value.trim(),
      command: splitCommand(command.value),
      env: splitVariables(env.value),
      profile: profile.value,
      [number.name]: numberIn(number),
    }),
  };
}

/** @param {Template} template @returns {Section} */
function templateSection({ name, description, parameters }) {
  const controls = Object.entries(parameters).map(([key, parameter]) => {
    const [isText, choices] = [["string", "image"].includes(parameter.type), parameter.choices ?? (parameter.type === "boolean" && [false, true])];
    const properties = { name: `parameters.${key}`, required: parameter.default === null };
    const control = choices
      ? select(choices.map((choice) => [String(choice), String(choice)]), properties)
      : isText && String(parameter.default).includes("\n")
        ? h("textarea", { ...CODE, ...properties, rows: 3 })
        : h("input", { ...CODE, ...properties, type: isText ? "text" : "number", step: "any" });
    if (parameter.default !== null) control.value = String(parameter.default);
    const value = () => (isText ? control.value : parameter.type === "boolean" ? control.value === "true" : numberIn(control));
    return { key, value, element: field(key, control, parameter.description) };
  });
  return {
    fields: [h("p", { className: "faint" }, description), ...controls.map(({ element }) => element)],
    read: () => ({ kind: "template", template: name, parameters: Object.fromEntries(controls.map(({ key, value }) => [key, value()])) }),
  };
}

/** @param {import("./main.js").View} view */
export async function showLaunch({ signal, show }) {
  const [profiles, templates] = await Promise.all([ask("profiles", { signal }), ask("templates", { signal })]);
  /** @type {[string, Section][]} */
  const sections = templates.items.map((/** @type {Template} */ template) => [`Template: ${template.name}`, templateSection(template)]);
  if (profiles.items.length > 0) {
    sections.unshift(["Job: runs to its end", imageSection("job", profiles)], ["Service: keeps running", imageSection("service", profiles)]);
  }
  const details = h("div", { className: "stack" });
  const chosen = () => sections[kind.selectedIndex]?.[1];
  const kind = select(sections.map(([label], index) => [String(index), label]), { name: "kind" });
  kind.onchange = () => fill(details, ...(chosen()?.fields ?? []));
  fill(details, ...(chosen()?.fields ?? []));
  const name = h("input", { name: "name", placeholder: "optional" });
  const timeLimit = h("input", { name: "timeLimit", placeholder: "optional, like 90m" });
  const error = h("p", { className: "error", role: "alert" });
  // The idempotency key makes it safe to resubmit an unchanged form after a lost response.
  const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
  let key = newKey();

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
    try {
      const body = JSON.stringify({ ...chosen()?.read(), name: name.value || undefined, timeLimit: timeLimit.value || undefined });
      const headers = { "content-type": "application/json", "idempotency-key": key };
      location.hash = `#/workloads/${(await ask("workloads", { method: "POST", headers, body })).id}`;
    } catch (problem) {
      fill(error, wordsOf(problem));
      const path = (problem instanceof Problem && problem.field) || "";
      const control = form.elements.namedItem(path) ?? form.elements.namedItem(path.split(/[.[]/)[0] ?? "");
      if (control instanceof HTMLElement) Object.assign(control, { ariaInvalid: "true" }).focus();
    }
  }
  /** @param {ClipboardEvent} event */
  function onpaste(event) {
    if (!(event.target instanceof HTMLInputElement) || !/[\r\n]/.test(event.clipboardData?.getData("text").trim() ?? "")) return;
    // The browser would join the lines.
    event.preventDefault();
    fill(error, `${event.target.name}: takes one line, and the pasted text has several`);
  }
  const form = h(
    "form",
    { className: "card wide", onsubmit, onpaste, oninput: () => (key = newKey()) },
    heading("Launch a workload"),
    field("Kind", kind),
    details,
    h("div", { className: "pair" }, field("Name", name), field("Time limit", timeLimit)),
    error,
    h("div", { className: "actions" }, h("button", { className: "primary" }, "Launch"), h("a", { className: "button", href: "#/" }, "Cancel")),
  );
  show("Launch", form);
}
