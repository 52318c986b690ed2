import { ask, keepFresh } from "./api.js";
import { badge, clock, fill, h, heading, select, timeTaken, titleOf } from "./elements.js";

const PHASES = ["queued", "starting", "running", "stopping", "succeeded", "failed", "stopped"];

/** @param {import("./api.js").Workload} workload @param {import("./api.js").Account} account */
function row(workload, account) {
  const about = [workload.kind, workload.name && (workload.image ?? workload.template), account.admin && workload.user];
  const result = [workload.exitCode !== null && `exit ${workload.exitCode}`, timeTaken(workload)];
  const cause = workload.causes[0]?.message.split("\n")[0];
  const link = h(
    "a",
    { className: "row", id: `row-${workload.id}`, href: `#/workloads/${workload.id}` },
    badge(workload.phase),
    h("span", { className: "what" }, h("strong", {}, titleOf(workload)), h("small", {}, about.filter(Boolean).join(" · "))),
    h("span", { className: "why" }, cause),
    h("span", { className: "when" }, clock(workload.createdAt), h("small", {}, result.filter(Boolean).join(" · "))),
  );
  return h("li", {}, link);
}

/**
 * The filter and the page cursor are in the URL, so that the Back button restores them.
 * @param {import("./main.js").View} view
 */
export function showList({ account, signal, show }) {
  const given = new URLSearchParams(location.hash.split("?")[1]);
  const query = new URLSearchParams([...given].filter(([key]) => key === "phase" || key === "cursor"));
  const filter = select([["", "All phases"], ...PHASES.map((phase) => /** @type {[string, string]} */ ([phase, phase]))], {
    ariaLabel: "Phase",
    onchange() {
      query.delete("cursor");
      if (filter.value) query.set("phase", filter.value);
      else query.delete("phase");
      history.replaceState(null, "", `#/?${query}`);
      // An outage also breaks the event stream, which reports it.
      refresh().catch(() => {});
    },
  });
  filter.value = query.get("phase") ?? "";
  const content = h("div");
  const launch = h("a", { className: "button primary", href: "#/launch" }, "Launch");
  show("Workloads", h("div", { className: "bar" }, heading("Workloads"), filter, launch), content);

  async function refresh() {
    const asked = String(query);
    /** @type {{items: import("./api.js").Workload[], next: ?string}} */
    const page = await ask(`workloads?all=${account.admin}&${asked}`, { signal });
    if (asked !== String(query)) return;
    const focused = content.contains(document.activeElement) && document.activeElement?.id;
    const older = new URLSearchParams({ ...Object.fromEntries(query), cursor: page.next ?? "" });
    const none = asked ? "No workload matches." : "Nothing has been launched yet. Each result will stay here, with its cause and its log.";
    fill(
      content,
      page.items.length > 0
        ? h("ul", { className: "card rows" }, ...page.items.map((workload) => row(workload, account)))
        : h("p", { className: "card empty" }, none),
      page.next && h("a", { className: "button", id: "older", href: `#/?${older}` }, "Older"),
    );
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }
  return keepFresh(account, signal, refresh);
}
