import { SESSION, ask, keepSession, post, whySignedOut } from "./api.js";
import { errorLine, h, heading, wordsOf } from "./elements.js";
import { clearRefusals, field, refusal, refuse } from "./form.js";

const ATTEMPT = "landfall-sign-in";

/** @param {import("./main.js").View["show"]} show @param {AbortSignal} signal */
export async function showSignIn(show, signal) {
  const { oidc } = await ask("session", { signal });
  const token = h("input", { name: "token", type: "password", required: true, autofocus: !oidc, autocomplete: "current-password" });
  const error = errorLine();
  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    clearRefusals(form);
    await post("session", {}, { headers: { authorization: `Bearer ${encodeURIComponent(token.value.trim())}` } }).then(
      ({ secret }) => keepSession(secret),
      (problem) => refuse(form, error, problem.status === 401 ? refusal("token", problem.message) : problem),
    );
  }
  async function begin() {
    const attempt = await post("session/oidc", {});
    sessionStorage.setItem(ATTEMPT, JSON.stringify({ attempt, hash: location.hash }));
    location.assign(attempt.url);
  }
  const onclick = () => begin().catch((problem) => refuse(form, error, problem));
  const help = oidc ? "Or use a token." : "Your administrator makes one with landfall token create.";
  const form = h(
    "form",
    { className: "card narrow", onsubmit },
    heading("Sign in"),
    h("p", { className: "notice", role: "status" }, whySignedOut()),
    oidc && h("button", { type: "button", className: "primary", id: "oidc", autofocus: true, onclick }, "Sign in with your organization"),
    field("Token", token, help),
    error,
    h("button", { className: oidc ? "" : "primary" }, oidc ? "Use the token" : "Sign in"),
  );
  show("Sign in", form);
}

/** Handles the provider's redirect. The state shows that this tab began the sign-in. */
export async function finishSignIn() {
  const [answer, { attempt, hash = "" }] = [new URLSearchParams(location.search), JSON.parse(sessionStorage.getItem(ATTEMPT) ?? "{}")];
  sessionStorage.removeItem(ATTEMPT);
  history.replaceState(null, "", `./${hash}`);
  try {
    if (!attempt || answer.get("state") !== attempt.state) throw new Error("that sign-in was not begun in this tab; try again");
    if (!answer.has("code")) throw new Error(`the provider has refused: ${answer.get("error_description") ?? answer.get("error")}`);
    keepSession((await post("session/oidc/callback", { attempt, code: answer.get("code") })).secret);
  } catch (problem) {
    keepSession(localStorage.getItem(SESSION), `You are not signed in. ${wordsOf(problem)}`);
  }
}
