// Takes a browser to a service, with a ticket for that service's cookie.

import { ask, poll, post } from "./api.js";
import { errorLine, h, hashQuery, heading, showError, titleOf } from "./elements.js";

/** @param {import("./main.js").View} view @param {string} id */
export function showOpening({ signal, show }, id) {
  return poll(signal, async () => {
    /** @type {import("./api.js").Workload} */
    const workload = await ask(`v1/workloads/${encodeURIComponent(id)}`, { signal });
    if (!workload.url || workload.phase !== "running") {
      location.replace(`#/workloads/${workload.id}`);
      return true;
    }
    const home = new URL(workload.url).pathname;
    const [path, error] = [hashQuery().get("path") ?? home, errorLine()];
    const enter = async () => location.replace(`${(await post(`session/tickets/${workload.id}`, {})).url}&${new URLSearchParams({ path })}`);
    if (path === home) return enter().then(() => true);
    // Any site can link here, and a path may have an effect in the service.
    const button = h("button", { className: "primary", onclick: () => enter().catch((problem) => showError(error, problem)) }, "Open");
    show("Open", h("section", { className: "card narrow" }, heading(`Open this in ${titleOf(workload)}?`), h("code", {}, path), error, button));
    return true;
  });
}
