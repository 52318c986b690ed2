import { ask, keepFresh, open, persist, read } from "./api.js";
import { joinCommand } from "./command.js";
import { badge, clock, fill, h, heading, timeTaken, titleOf, wordsOf } from "./elements.js";

/** @typedef {import("./api.js").Workload} Workload */

const LONGEST_LOG = 500_000;
// eslint-disable-next-line no-control-regex -- programs colour their logs
const COLOURS = /\u001b\[[0-9;]*[A-Za-z]/g;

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
    hint && h("p", {}, hint),
    mayHeal && h("p", { className: "faint" }, "This may still heal", patience.until && ", until ", patience.until && clock(patience.until), "."),
  );
}

/** @param {Workload} workload @returns {HTMLElement[]} */
function facts(workload) {
  const { url, command, exitCode, expiresAt } = workload;
  const link = url && /^https?:/.test(url) && workload.phase === "running" && h("a", { href: url, target: "_blank", rel: "noopener" }, url);
  /** @type {[string, import("./elements.js").Child][]} */
  const all = [
    ["Address", link],
    ["Exit code", exitCode !== null && String(exitCode)],
    ["Took", timeTaken(workload)],
    ["Stops at", !hasEnded(workload) && expiresAt && clock(expiresAt)],
    ["Image", workload.image],
    ["Template", workload.template],
    ["Command", command.length > 0 && h("code", { className: "command" }, joinCommand(command))],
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

/** @param {string} path @param {HTMLElement} log @param {AbortSignal} signal */
function followLog(path, log, signal) {
  return persist(signal, async () => {
    const answer = await open(`${path}/logs?follow=true`, { signal });
    let [text, isDue] = ["", false];
    const draw = () => {
      const isAtTheEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
      log.textContent = (text.length < LONGEST_LOG ? "" : "[the download has the earlier lines]\n") + text.replace(COLOURS, "");
      if (isAtTheEnd) log.scrollTop = log.scrollHeight;
      isDue = false;
    };
    await read(answer, (piece) => {
      text = (text + piece).slice(-LONGEST_LOG);
      if (!isDue) requestAnimationFrame(draw);
      isDue = true;
    });
    return true;
  }).catch((error) => fill(log, wordsOf(error)));
}

/** @param {import("./main.js").View} view @param {string} id */
export async function showWorkload({ account, signal, show }, id) {
  const path = `workloads/${encodeURIComponent(id)}`;
  /** @type {Workload} */
  let workload = await ask(path, { signal });
  const [phase, error] = [h("span", { role: "status" }), h("p", { className: "error", role: "alert" })];
  const [causes, details, timeline] = [h("div", { className: "stack" }), h("dl"), h("ol", { className: "timeline" })];
  const log = h("pre", { className: "log", tabIndex: 0, role: "region", ariaLabel: "Log" });
  /** @param {() => Promise<unknown>} work */
  const attempt = (work) => () => work().catch((problem) => fill(error, wordsOf(problem)));
  const remove = async () => {
    if (!confirm("Delete this record and its log for good?")) return;
    await open(path, { method: "DELETE" });
    location.hash = "#/";
  };
  const download = async () => {
    const href = URL.createObjectURL(await (await open(`${path}/logs`)).blob());
    h("a", { href, download: `${workload.id}.log` }).click();
    URL.revokeObjectURL(href);
  };
  const stop = h("button", { className: "danger", id: "stop", onclick: attempt(() => open(`${path}/stop`, { method: "POST" })) }, "Stop");
  const erase = h("button", { id: "delete", onclick: attempt(remove) }, "Delete");

  function draw() {
    fill(phase, badge(workload.phase));
    [stop.hidden, stop.disabled, erase.hidden] = [hasEnded(workload), workload.phase === "stopping", !hasEnded(workload)];
    fill(causes, ...workload.causes.map((cause) => causeCard(cause, workload)));
    fill(details, ...facts(workload));
    fill(timeline, ...(workload.history ?? []).map(step));
    log.dataset.empty = hasEnded(workload) ? "It wrote nothing." : "Nothing yet.";
  }
  draw();
  const logTitle = h("div", { className: "bar" }, h("h2", {}, "Log"), h("button", { className: "quiet", onclick: attempt(download) }, "Download"));
  show(
    titleOf(workload),
    h("a", { className: "back", href: "#/" }, "← Workloads"),
    h("div", { className: "bar" }, h("div", { className: "title" }, heading(titleOf(workload)), phase), stop, erase),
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
  const refresh = async () => {
    workload = await ask(path, { signal });
    draw();
  };
  await Promise.all([followLog(path, log, signal), keepFresh(account, signal, refresh, (event) => event.includes(workload.id))]);
}
