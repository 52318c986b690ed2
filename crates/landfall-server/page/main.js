// The router: shows the view for the URL's fragment, or the sign-in form.

import { ask, hasToken, keepToken, persist, sayConnection } from "./api.js";
import { fill, h, heading, wordsOf } from "./elements.js";
import { showLaunch } from "./launch.js";
import { showList } from "./list.js";
import { showSignIn } from "./sign-in.js";
import { showWorkload } from "./workload.js";

/**
 * @typedef {object} View
 * @property {import("./api.js").Account} account
 * @property {AbortSignal} signal It is aborted when the view is left.
 * @property {typeof show} show
 */

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const nav = /** @type {HTMLElement} */ (document.querySelector("nav"));
let visit = new AbortController();

/** @param {string} title @param {import("./elements.js").Child[]} children */
function show(title, ...children) {
  document.title = `${title} · Landfall`;
  fill(main, ...children);
  /** @type {?HTMLElement} */ (main.querySelector("[autofocus]") ?? main.querySelector("h1"))?.focus();
}

/** @param {AbortSignal} signal */
async function route(signal) {
  const account = await ask("me", { signal });
  sayConnection("");
  const signOut = h("button", { className: "quiet", onclick: () => keepToken(null) }, "Sign out");
  fill(nav, h("span", { className: "user" }, account.user, account.admin && " · admin"), signOut);
  const [, place, id] = location.hash.split("/");
  const view = { account, signal, show };
  await (place === "launch" ? showLaunch(view) : place === "workloads" && id ? showWorkload(view, id) : showList(view));
  return true;
}

async function navigate() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  if (!hasToken()) {
    sayConnection("");
    fill(nav);
    return showSignIn(show);
  }
  try {
    await persist(signal, () => route(signal));
  } catch (error) {
    if (signal.aborted) return;
    const back = h("a", { href: "#/" }, "All workloads");
    show("Not available", h("section", { className: "card empty" }, heading("Not available"), h("p", {}, wordsOf(error)), back));
  }
}

addEventListener("hashchange", navigate);
addEventListener("account", navigate);
navigate();
