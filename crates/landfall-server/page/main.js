// The router: shows the view for the URL's fragment, or the sign-in form.

import { SESSION, ask, hasSession, keepSession, open, poll } from "./api.js";
import { errorLine, fill, h, heading, showError, wordsOf } from "./elements.js";
import { showLaunch } from "./launch.js";
import { listLink, showList } from "./list.js";
import { showOpening } from "./open.js";
import { finishSignIn, showSignIn } from "./sign-in.js";
import { showApproval, showTokens } from "./tokens.js";
import { showWorkload } from "./workload.js";

/**
 * @typedef {object} View
 * @property {import("./api.js").Account} account
 * @property {AbortSignal} signal It is aborted when the view is left.
 * @property {typeof show} show
 */

/** @type {Map<string, (view: View, id: string) => unknown>} */
const VIEWS = new Map(Object.entries({ launch: showLaunch, workloads: showWorkload, open: showOpening, tokens: showTokens, approve: showApproval }));

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const nav = /** @type {HTMLElement} */ (document.querySelector("nav"));
let visit = new AbortController();

/** @param {string} title @param {import("./elements.js").Child[]} children */
function show(title, ...children) {
  document.title = `${title} · Landfall`;
  fill(main, ...children);
  scrollTo(0, 0);
  /** @type {?HTMLElement} */ (main.querySelector("[autofocus]") ?? main.querySelector("h1"))?.focus();
}

/** A session that could not be revoked is kept, since its services' cookies would stay valid. */
function signOut() {
  const fail = (/** @type {unknown} */ problem) => showError(main.insertBefore(errorLine(), main.firstChild), problem);
  open("session", { method: "DELETE" }).then(() => keepSession(null), fail);
}

/** @param {AbortSignal} signal */
async function route(signal) {
  if (!hasSession()) {
    fill(nav);
    await showSignIn(show, signal);
    return true;
  }
  const account = await ask("v1/me", { signal });
  const user = h("span", { className: "user" }, account.user, account.admin && " · admin");
  fill(nav, user, h("a", { className: "button quiet", href: "#/tokens" }, "Tokens"), h("button", { className: "quiet", onclick: signOut }, "Sign out"));
  const [, place = "", id = ""] = (location.hash.split("?")[0] ?? "").split("/");
  await (VIEWS.get(place) ?? showList)({ account, signal, show }, id);
  return true;
}

async function navigate() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  try {
    await poll(signal, () => route(signal));
    // A form asks for nothing itself, and must still learn of an outage or a revoked session.
    await poll(signal, async () => void (await ask(hasSession() ? "v1/me" : "session", { signal })));
  } catch (error) {
    if (signal.aborted) return;
    const back = h("a", { href: listLink() }, "All workloads");
    show("Not available", h("section", { className: "card empty" }, heading("Not available"), h("p", {}, wordsOf(error)), back));
  }
}

// The list restores its own place, once it has its rows.
history.scrollRestoration = "manual";
if (location.pathname.endsWith("/callback")) await finishSignIn();
addEventListener("hashchange", navigate);
addEventListener("account", navigate);
addEventListener("storage", ({ key }) => key === SESSION && navigate());
navigate();
