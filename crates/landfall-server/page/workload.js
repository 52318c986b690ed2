import { ask, open, poll } from "./api.js";
import { joinCommand } from "./command.js";
import { badge, clock, errorLine, fill, h, heading, onChange, sentence, showError, timeTaken, titleOf } from "./elements.js";
import { listLink } from "./list.js";
import { followLog } from "./log.js";

/** @typedef {import("./api.js").Workload} Workload */

/** @param {Workload} workload */
const hasEnded = (workload) => workload.finishedAt !== null;

/** @param {import("./api.js").Cause} cause @param {Workload} workload */
function causeCard({ code, message, hint, patience }, workload) {
  const [headline, ...words] = message.split("\n");
  const mayHeal = !hasEnded(workload) && patience.state !== "spent";
  return h(
    "section",
    { className: `card cause ${workload.phase === "failed" ? "failed" : "starting"}` },
    h("h2", {}, h("code", {}, code), headline),
    words.length > 0 && h("pre", {}, words.join("\n")),
    hint && h("p", {}, sentence(hint)),
    mayHeal && h("p", { className: "faint" }, "This may still heal", patience.until && ", until ", patience.until && clock(patience.until), "."),
  );
}

/** @param {Workload} workload @returns {HTMLElement[]} */
function facts(workload) {
  const { url, command, exitCode, expiresAt } = workload;
  /** @type {[string, import("./elements.js").Child][]} */
  const all = [
    ["Address", !hasEnded(workload) && url],
    ["Exit code", exitCode !== null && String(exitCode)],
    ["Took", timeTaken(workload)],
    ["Stops at", !hasEnded(workload) && expiresAt && clock(expiresAt)],
    ["Image", workload.image],
    ["Template", workload.template],
    ["Command", command.length > 0 && h("code", { className: "command" }, joinCommand(command))],
    ["Notebook", workload.notebook],
    ["Parameters", Object.entries(workload.parameters ?? {}).map(([key, value]) => `${key}=${JSON.stringify(value)}`).join(", ")],
    ["Keeps", workload.download.join(", ")],
    ["Port", workload.port !== null && String(workload.port)],
    ["Variables", workload.envNames.join(", ")],
    ["Profile", workload.profile],
    ["User", workload.user],
    ["Pod", workload.pod],
    ["Node", workload.node],
  ];
  return all.flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : []));
}

/** @param {import("./api.js").Moment} moment */
function step({ time, phase, message }) {
  return h("li", { className: phase }, h("strong", {}, phase), clock(time), message && h("small", {}, message));
}

/** @param {{position: number, reason: string}} waiting */
function queueCard({ position, reason }) {
  return h("section", { className: "card cause queued" }, h("h2", {}, `Number ${position} in your queue`), h("p", {}, sentence(reason)));
}

/** A link could not send the session. @param {string} path @param {string} name */
async function save(path, name) {
  const href = URL.createObjectURL(await (await open(path)).blob());
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** @param {import("./main.js").View} view @param {string} id */
export async function showWorkload({ signal, show }, id) {
  const path = `v1/workloads/${encodeURIComponent(id)}`;
  /** @type {Workload} */
  let workload = await ask(path, { signal });
  const [phase, error] = [h("span", { role: "status" }), errorLine()];
  const [causes, details, timeline] = [h("div", { className: "stack" }), h("dl"), h("ol", { className: "timeline" })];
  const log = h("pre", { className: "log", tabIndex: 0, role: "region", ariaLabel: "Log" });

  /** A busy button is not `disabled`, which would drop the focus. @param {string} label @param {Partial<HTMLButtonElement>} properties @param {() => Promise<unknown>} work */
  function action(label, properties, work) {
    const button = h("button", properties, label);
    button.onclick = async () => {
      if (button.ariaDisabled) return;
      button.ariaDisabled = "true";
      await work().then(() => fill(error), (problem) => showError(error, problem));
      button.ariaDisabled = null;
    };
    return button;
  }
  const remove = async () => {
    if (!confirm("Delete this record, its log and its files for good?")) return;
    await open(path, { method: "DELETE" });
    location.hash = listLink();
  };
  const executed = (workload.notebook && workload.download[0]) || "";
  const enter = h("a", { className: "button primary", id: "open", href: `#/open/${workload.id}`, target: "_blank" }, "Open");
  const saveNotebook = () => save(`${path}/files?${new URLSearchParams({ path: executed })}`, executed.split("/").pop() ?? "");
  const notebook = action("Download notebook", { className: "primary", id: "notebook" }, saveNotebook);
  const results = action("Download results", { id: "results" }, () => save(`${path}/files`, `${workload.id}.tar`));
  const again = h("a", { className: "button", id: "again", href: `#/launch?from=${workload.id}` }, "Run again");
  const stop = action("Stop", { className: "danger", id: "stop" }, async () => draw((workload = await ask(`${path}/stop`, { method: "POST" }))));
  const erase = action("Delete", { id: "delete" }, remove);

  const draw = onChange((/** @type {Workload} */ workload) => {
    const [hadFocus, hasFiles] = [document.activeElement === stop, Boolean(workload.resultSize)];
    fill(phase, badge(workload.phase));
    enter.hidden = !workload.url || workload.phase !== "running";
    [notebook.hidden, results.hidden] = [!hasFiles || !executed, !hasFiles || workload.download.length <= (executed ? 1 : 0)];
    [stop.hidden, again.hidden, erase.hidden] = [hasEnded(workload), !hasEnded(workload), !hasEnded(workload)];
    fill(stop, workload.phase === "stopping" ? "Stopping…" : "Stop");
    if (hadFocus && stop.hidden) again.focus();
    fill(causes, workload.waiting && queueCard(workload.waiting), ...workload.causes.map((cause) => causeCard(cause, workload)));
    fill(details, ...facts(workload));
    fill(timeline, ...(workload.history ?? []).map(step));
    log.dataset.empty = hasEnded(workload) ? "It wrote nothing." : "Nothing yet.";
  });
  draw(workload);
  const logTitle = h("div", { className: "bar" }, h("h2", {}, "Log"), action("Download", { className: "quiet" }, () => save(`${path}/logs`, `${workload.id}.log`)));
  show(
    titleOf(workload),
    h("a", { className: "back", href: listLink() }, "← Workloads"),
    h("div", { className: "bar" }, h("div", { className: "title" }, heading(titleOf(workload)), phase), h("div", { className: "actions" }, enter, notebook, results, again, stop, erase)),
    error,
    causes,
    h(
      "div",
      { className: "columns" },
      h("section", { className: "card" }, logTitle, log),
      h(
        "div",
        { className: "stack" },
        h("section", { className: "card" }, h("h2", {}, "Timeline"), timeline),
        h("section", { className: "card" }, h("h2", {}, "Details"), details),
      ),
    ),
  );
  const refresh = async () => draw((workload = await ask(path, { signal })));
  await Promise.all([followLog(path, log, signal, () => hasEnded(workload)), poll(signal, refresh)]);
}
