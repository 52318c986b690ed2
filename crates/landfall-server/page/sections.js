// The launch form's fields for each kind. Kinds share their controls, so a change of kind keeps what was typed.

import { joinCommand, splitCommand } from "./command.js";
import { h, select } from "./elements.js";
import { CODE, field, refusal } from "./form.js";

/**
 * @typedef {{name: string, default: boolean, description: ?string, cpu: ?string, memory: ?string, gpu: number,
 *   deadline: ?string}} Profile
 * @typedef {{items: Profile[], allowedImages: ?string[], maxFileSize: number}} Profiles
 * @typedef {{type: string, description: ?string, default: unknown, choices: ?unknown[]}} Parameter
 * @typedef {{name: string, description: ?string, parameters: Record<string, Parameter>}} Template
 * @typedef {{key: string, label: string, fields: () => HTMLElement[], read: () => Record<string, unknown>,
 *   file?: () => File | undefined}} Section
 */

/** @param {string} text */
const linesOf = (text) => text.split("\n").filter((line) => line.trim());

/** @param {HTMLTextAreaElement} control @returns {[string, string][]} */
function pairsIn({ name, value }) {
  const lines = linesOf(value);
  if (lines.some((line) => !line.includes("="))) throw refusal(name, "write each line as NAME=value");
  /** @type {[string, string][]} */
  const pairs = lines.map((line) => [line.slice(0, line.indexOf("=")).trim(), line.slice(line.indexOf("=") + 1)]);
  const last = new Map(pairs);
  const lost = pairs.find(([key, text]) => last.get(key) !== text);
  if (lost) throw refusal(name, `${lost[0]} is given twice; remove one of the two`);
  return pairs;
}

/** JSON where it is that, and else text. @param {[string, string]} pair */
function typed([key, text]) {
  if (/^-?\d+$/.test(text.trim())) numberIn({ name: "parameters", value: text });
  try {
    return [key, JSON.parse(text)];
  } catch {
    return [key, text.trim()];
  }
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

/** @param {Profiles} profiles @param {?import("./api.js").Workload} earlier What to fill the fields with. @returns {Section[]} */
export function imageSections({ items, allowedImages, maxFileSize }, earlier) {
  /** @param {string} name @param {string} placeholder @param {string[]} lines */
  const area = (name, placeholder, lines = []) => h("textarea", { ...CODE, name, rows: 2, placeholder, value: lines.join("\n") });
  /** @param {string} name @param {string} placeholder @param {?number} [value] */
  const number = (name, placeholder, value) => h("input", { type: "number", name, min: "0", placeholder, value: String(value ?? "") });
  const image = h("input", { ...CODE, name: "image", required: true, placeholder: "python:3.13", value: earlier?.image ?? "" });
  const command = area("command", "python -c 'print(6 * 7)'", [joinCommand(earlier?.command ?? [])]);
  // An input would turn the line breaks of a pasted script into spaces. Enter still launches.
  command.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    command.form?.requestSubmit();
  };
  const env = area("env", "NAME=value", earlier?.envNames);
  const given = Object.entries(earlier?.parameters ?? {}).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  const parameters = area("parameters", "alpha=0.5", given);
  const download = area("download", "results", earlier?.download.slice(earlier.notebook ? 1 : 0));
  const upload = h("input", { type: "file", name: "upload" });
  const [retries, port] = [number("retries", "0", earlier?.retries), number("port", "8080", earlier?.port)];
  const profile = select(items.map(profileChoice), { name: "profile" });
  profile.selectedIndex = Math.max(0, items.findIndex((item) => (earlier?.profile ? item.name === earlier.profile : item.default)));

  const same = earlier?.upload && "Leave it empty to use the same files as before.";
  const imageField = () => field("Image", image, allowedImages && `Allowed: ${allowedImages.join(", ")}`);
  const commandField = () => field("Command", command, "Optional. Quotes and backslashes work as in a shell, but nothing is expanded: use sh -c for that.");
  const envField = () => field("Environment", env, "Optional, one a line, taken as typed, with any quotes. The values are never shown again.");
  const keepField = () => field("Keep", download, "Optional, one a line: files or folders to download when it has ended. It then starts in /work.");
  const withProfile = (/** @type {HTMLElement} */ other) => h("div", { className: "pair" }, field("Profile", profile), other);
  const common = () => ({ image: image.value.trim(), env: Object.fromEntries(pairsIn(env)), profile: profile.value });
  const job = () => {
    const paths = linesOf(download.value).map((line) => line.trim());
    return { ...common(), kind: "job", retries: numberIn(retries), upload: earlier?.upload ?? undefined, download: paths };
  };
  const file = () => {
    const chosen = upload.files?.[0];
    if (chosen && chosen.size > maxFileSize) throw refusal("upload", `is larger than the limit of ${maxFileSize / 2 ** 20} MB`);
    return chosen;
  };
  const notebook = () => {
    const path = file()?.name ?? earlier?.notebook;
    if (!path?.endsWith(".ipynb")) throw refusal("upload", "must be an .ipynb file");
    return path;
  };
  return [
    {
      key: "job",
      label: "Job: runs to its end",
      fields: () => [imageField(), commandField(), envField(), field("File", upload, same || "Optional. The job starts beside it."), keepField(), withProfile(field("Retries", retries))],
      read: () => ({ ...job(), command: splitCommand(command.value) }),
      file,
    },
    {
      key: "service",
      label: "Service: keeps running, like JupyterLab",
      fields: () => [imageField(), commandField(), envField(), withProfile(field("Port", port))],
      read: () => ({ ...common(), kind: "service", command: splitCommand(command.value), port: numberIn(port) }),
    },
    {
      key: "notebook",
      label: "Notebook: runs its cells in the background",
      fields: () => [
        field("Notebook", upload, same || "An .ipynb file. The image must have papermill."),
        field("Parameters", parameters, 'Optional, one a line. A value is read as JSON if it can be, so write "2024" for text.'),
        ...[imageField(), envField(), keepField(), withProfile(field("Retries", retries))],
      ],
      read: () => ({ ...job(), notebook: notebook(), parameters: Object.fromEntries(pairsIn(parameters).map(typed)) }),
      file,
    },
  ];
}

/** @param {Template} template @returns {Section} */
export function templateSection({ name, description, parameters }) {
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
    key: `template ${name}`,
    label: `Template: ${name}`,
    fields: () => [h("p", { className: "faint" }, description), ...controls.map(({ element }) => element)],
    read: () => ({ kind: "template", template: name, parameters: Object.fromEntries(controls.map(({ key, value }) => [key, value()])) }),
  };
}
