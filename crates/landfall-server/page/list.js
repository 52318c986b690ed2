import { ask, poll } from "./api.js";
import { badge, clock, fill, h, hashQuery, heading, onChange, select, sentence, timeTaken, titleOf } from "./elements.js";

const PHASES = ["queued", "starting", "running", "stopping", "succeeded", "failed", "stopped"];
const KINDS = ["job", "service", "template"];
const PLACE = "landfall-list";

/** @returns {{hash: string, top: number, row?: string}} Where this tab has last left the list. */
const place = () => JSON.parse(sessionStorage.getItem(PLACE) ?? '{"hash": "#/", "top": 0}');

export const listLink = () => place().hash;

/** @param {import("./api.js").Workload} workload @param {import("./api.js").Account} account */
function row(workload, account) {
  const about = [workload.notebook ? "notebook" : workload.kind, workload.name && (workload.image ?? workload.template), account.admin && workload.user];
  const result = [workload.exitCode !== null && `exit ${workload.exitCode}`, timeTaken(workload)];
  const cause = workload.causes[0]?.message.split("\n")[0] ?? workload.waiting?.reason;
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
  /** @param {string} name @param {string} label @param {string[]} values */
  const choice = (name, label, values) => select([["", `All ${name}s`], ...values.map((it) => /** @type {[string, string]} */ ([it, it]))], { name, ariaLabel: label });
  /** @param {string} name @param {string} label */
  const text = (name, label) => h("input", { type: "search", name, ariaLabel: label, placeholder: label, maxLength: 100, autocomplete: "off" });
  const filters = [text("search", "Name"), choice("phase", "Phase", PHASES), choice("kind", "Kind", KINDS), ...(account.admin ? [text("user", "Owner")] : [])];
  const query = new URLSearchParams([...hashQuery()].filter(([key]) => key === "cursor" || filters.some(({ name }) => name === key)));
  let [hash, due] = [location.hash || "#/", /** @type {?ReturnType<place>} */ (place())];
  for (const filter of filters) {
    filter.value = query.get(filter.name) ?? "";
    filter.oninput = () => {
      query.delete("cursor");
      if (filter.value.trim()) query.set(filter.name, filter.value.trim());
      else query.delete(filter.name);
      history.replaceState(null, "", (hash = `#/?${query}`));
      // The poll reports an outage.
      refresh().catch(() => {});
    };
  }
  const content = h("div");
  const focusedRow = () => (content.contains(document.activeElement) ? document.activeElement?.id : undefined);
  signal.addEventListener("abort", () => sessionStorage.setItem(PLACE, JSON.stringify({ hash, top: scrollY, row: focusedRow() })));
  const launch = h("a", { className: "button primary", href: "#/launch" }, "Launch");
  show("Workloads", h("div", { className: "bar" }, heading("Workloads"), launch), h("search", { className: "filters" }, ...filters), content);

  const draw = onChange((/** @type {{items: import("./api.js").Workload[], next: ?string, none: string}} */ { items, next, none }) => {
    const back = due?.hash === hash ? due : null;
    const [focused, older] = [focusedRow() ?? back?.row, new URLSearchParams({ ...Object.fromEntries(query), cursor: next ?? "" })];
    fill(
      content,
      items.length > 0 ? h("ul", { className: "card rows" }, ...items.map((workload) => row(workload, account))) : h("p", { className: "card empty" }, none),
      next && h("a", { className: "button", id: "older", href: `#/?${older}` }, "Older"),
    );
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    if (back) scrollTo(0, back.top);
    due = null;
  });

  async function refresh() {
    const asked = String(query);
    const none = asked ? "No workload matches." : "Nothing has been launched yet. Each result will stay here, with its cause and its log.";
    const page = await ask(`v1/workloads?all=${account.admin}&${asked}`, { signal }).catch((problem) => {
      if (!problem.field) throw problem;
      return { items: [], next: null, none: sentence(problem.message.slice(problem.field.length + 2)) };
    });
    if (asked === String(query)) draw({ items: page.items, next: page.next, none: page.none ?? none });
  }
  return poll(signal, refresh);
}
