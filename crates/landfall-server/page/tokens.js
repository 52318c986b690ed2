// A user's own tokens, and the approval of `landfall remote login`.

import { ask, open, post } from "./api.js";
import { clock, errorLine, fill, h, hashQuery, heading, showError } from "./elements.js";
import { CODE, clearRefusals, field, refuse } from "./form.js";
import { listLink } from "./list.js";

/** @typedef {{id: string, name: ?string, expiresAt: ?string}} Token */

/** @param {import("./main.js").View} view */
export async function showTokens({ signal, show }) {
  const [list, made, error, title] = [h("ul", { className: "card rows" }), h("div", { className: "stack", role: "status" }), errorLine(), heading("Tokens")];
  const name = h("input", { name: "name", required: true, placeholder: "nightly script" });
  const expires = h("input", { name: "expires", placeholder: "optional, like 7d" });

  /** @param {Token} token */
  function row({ id, name, expiresAt }) {
    const revoke = async () => {
      await open(`v1/tokens/${id}`, { method: "DELETE" });
      await refresh();
      title.focus();
    };
    const onclick = () => confirm(`Revoke ${name ?? id}? Whatever uses it stops working.`) && revoke().catch((problem) => showError(error, problem));
    const end = expiresAt ? [Date.parse(expiresAt) < Date.now() ? "expired " : "expires ", clock(expiresAt)] : ["never expires"];
    const about = h("span", { className: "what" }, h("strong", {}, name ?? id), h("small", {}, ...end));
    return h("li", { className: "bar token" }, about, h("button", { className: "danger", ariaLabel: `Revoke ${name ?? id}`, onclick }, "Revoke"));
  }
  const refresh = async () => fill(list, ...(await ask("v1/tokens", { signal })).items.map(row));

  async function create() {
    const { secret } = await post("v1/tokens", { name: name.value, expires: expires.value || undefined });
    const shown = h("input", { ...CODE, name: "secret", readOnly: true, value: secret });
    fill(made, field("Your new token", shown, "Copy it now: it is not shown again."));
    shown.select();
    await refresh();
  }
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    clearRefusals(form);
    create().catch((problem) => refuse(form, error, problem));
  }
  const fields = h("div", { className: "pair" }, field("Name", name), field("Lifetime", expires));
  const form = h("form", { className: "card", onsubmit }, fields, error, h("div", { className: "actions" }, h("button", { className: "primary" }, "Make a token")), made);
  await refresh();
  show("Tokens", h("a", { className: "back", href: listLink() }, "← Workloads"), title, h("p", { className: "faint" }, "A token lets a script act as you."), form, list);
}

/** @param {import("./main.js").View} view */
export function showApproval({ account, show }) {
  const [hash, error] = [hashQuery().get("hash") ?? "", errorLine()];
  const approve = async () => {
    await post("v1/tokens", { name: "landfall remote login", hash });
    show("Signed in", h("section", { className: "card narrow" }, heading("Your terminal is signed in"), h("p", {}, "You can close this tab.")));
  };
  const button = h("button", { className: "primary", id: "approve", onclick: () => approve().catch((problem) => showError(error, problem)) }, "Approve");
  const warning = `Approve only if you have just run landfall remote login yourself, and it shows this code. That terminal can then act as ${account.user}.`;
  const actions = h("div", { className: "actions" }, button, h("a", { className: "button", href: "#/" }, "Cancel"));
  const code = h("code", { className: "large" }, hash.slice(0, 8).toUpperCase());
  show("Approve", h("section", { className: "card narrow" }, heading("Sign a terminal in?"), code, h("p", {}, warning), error, actions));
}
