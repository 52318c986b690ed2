import { ask, open, post } from "./api.js";
import { errorLine, fill, h, hashQuery, heading, select, showError, titleOf } from "./elements.js";
import { clearRefusals, field, refusal, refuse } from "./form.js";
import { listLink } from "./list.js";
import { imageSections, templateSection } from "./sections.js";

/** @param {import("./main.js").View} view */
export async function showLaunch({ signal, show }) {
  const from = hashQuery().get("from");
  const paths = ["v1/profiles", "v1/templates", from && `v1/workloads/${encodeURIComponent(from)}`];
  const [profiles, templates, earlier] = await Promise.all(paths.map((path) => (path ? ask(path, { signal }) : null)));
  /** @type {import("./sections.js").Section[]} */
  const sections = [...(profiles.items.length > 0 ? imageSections(profiles, earlier) : []), ...templates.items.map(templateSection)];
  const kind = select(sections.map(({ key, label }) => [key, label]), { name: "kind" });
  const earlierKey = earlier?.notebook ? "notebook" : earlier?.template ? `template ${earlier.template}` : earlier?.kind;
  kind.selectedIndex = Math.max(0, sections.findIndex(({ key }) => key === earlierKey));
  const details = h("div", { className: "stack" });
  const draw = (kind.onchange = () => fill(details, ...(sections[kind.selectedIndex]?.fields() ?? [])));
  draw();
  const name = h("input", { name: "name", placeholder: "optional", value: earlier?.name ?? "" });
  const timeLimit = h("input", { name: "timeLimit", placeholder: "optional, like 90m", value: earlier?.timeLimit ?? "" });
  const [error, submit] = [errorLine(), h("button", { className: "primary", ariaLive: "polite" }, "Launch")];
  // The idempotency key makes it safe to resubmit an unchanged form after a lost response.
  const newAttempt = () => ({ key: crypto.getRandomValues(new Uint32Array(4)).join("-"), upload: "" });
  let attempt = newAttempt();

  /** @param {?string} text */
  const showBusy = (text) => fill(Object.assign(submit, { ariaDisabled: text && "true" }), text ?? "Launch");

  async function launch() {
    const [section, own] = [sections[kind.selectedIndex], attempt];
    const request = { ...section?.read(), name: name.value || undefined, timeLimit: timeLimit.value || undefined };
    const file = section?.file?.();
    if (file && !own.upload) {
      showBusy("Uploading…");
      own.upload = (await ask(`v1/uploads?${new URLSearchParams({ path: file.name })}`, { method: "POST", body: file, signal })).id;
    }
    showBusy("Launching…");
    // It is not aborted: only its answer says whether there is a workload to stop.
    const { id } = await post("v1/workloads", file ? { ...request, upload: own.upload } : request, { headers: { "idempotency-key": own.key } });
    if (!signal.aborted) return void (location.hash = `#/workloads/${id}`);
    await open(`v1/workloads/${id}/stop`, { method: "POST" }).catch(() => {
      const line = errorLine();
      document.querySelector("main")?.prepend(line);
      showError(line, "the launch that you cancelled went through, and could not be stopped; stop it in the list");
    });
  }

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    clearRefusals(form);
    await launch().catch((problem) => signal.aborted || refuse(form, error, problem));
    showBusy(null);
  }

  /** @param {ClipboardEvent} event */
  function onpaste(event) {
    if (!(event.target instanceof HTMLInputElement) || !/[\r\n]/.test(event.clipboardData?.getData("text").trim() ?? "")) return;
    // The browser would join the lines.
    event.preventDefault();
    refuse(form, error, refusal(event.target.name, "takes one line, and the pasted text has several"));
  }

  const isPartial = earlier?.template || earlier?.envNames.length > 0;
  const form = h(
    "form",
    { className: "card wide", onsubmit, onpaste, oninput: () => (attempt = newAttempt()) },
    heading(earlier ? `Run ${titleOf(earlier)} again` : "Launch a workload"),
    isPartial && h("p", { className: "faint" }, "Values that may be secret were not kept. Enter them again."),
    field("Kind", kind),
    details,
    h("div", { className: "pair" }, field("Name", name), field("Time limit", timeLimit)),
    error,
    h("div", { className: "actions" }, submit, h("a", { className: "button", id: "cancel", href: listLink() }, "Cancel")),
  );
  show("Launch", form);
}
