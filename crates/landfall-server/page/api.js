// Requests. The session stays in this origin's storage and travels in a header, so no other site can use it.
//
// The page polls, and holds no stream open: a browser allows six connections to a host, for all its tabs together.

/**
 * @typedef {{code: string, message: string, hint?: string, log: string[], patience: {state: string, until?: string}}} Cause
 * @typedef {{time: string, phase: string, code: ?string, message: ?string}} Moment
 * @typedef {{id: string, user: string, kind: string, name: ?string, image: ?string, template: ?string, profile: ?string,
 *   command: string[], envNames: string[], namespace: string, url: ?string, phase: string, exitCode: ?number,
 *   causes: Cause[], pod: ?string, node: ?string, createdAt: string, startedAt: ?string, finishedAt: ?string,
 *   expiresAt: ?string, history?: Moment[], waiting?: {position: number, reason: string}, retries: ?number,
 *   port: ?number, timeLimit: ?string, upload: ?string, download: string[], notebook: ?string,
 *   parameters: ?Record<string, unknown>, resultSize: ?number}} Workload
 * @typedef {{user: string, admin: boolean}} Account
 */

export const SESSION = "landfall-session";
const REASON = "landfall-signed-out";
const POLL_INTERVAL = 1000;

export class Problem extends Error {
  /** @param {number} status 0 if there was no answer. @param {{detail?: string, field?: string}} body */
  constructor(status, body) {
    super(body.detail ?? `the server answered ${status}`);
    this.status = status;
    this.field = body.field;
  }

  get mayPass() {
    return !this.field && (this.status === 0 || this.status === 429 || this.status >= 500);
  }
}

export const hasSession = () => localStorage.getItem(SESSION) !== null;
export const whySignedOut = () => localStorage.getItem(REASON);

/** @param {?string} secret @param {string} reason Why the session has ended, for the sign-in form. */
export function keepSession(secret, reason = "") {
  localStorage.setItem(REASON, reason);
  if (secret === null) localStorage.removeItem(SESSION);
  else localStorage.setItem(SESSION, secret);
  dispatchEvent(new Event("account"));
}

/** @param {string} path @param {RequestInit} options */
export async function open(path, options = {}) {
  const session = localStorage.getItem(SESSION);
  const headers = { authorization: `Bearer ${session}`, ...options.headers };
  const answer = await fetch(path, { ...options, headers }).catch((error) => {
    throw options.signal?.aborted ? error : new Problem(0, { detail: "the server cannot be reached" });
  });
  if (answer.ok) return answer;
  if (answer.status === 401 && session !== null && session === localStorage.getItem(SESSION)) {
    keepSession(null, "You were signed out, since your session has expired or its token was revoked.");
  }
  throw new Problem(answer.status, await answer.json().catch(() => ({})));
}

/** @param {string} path @param {RequestInit} options @returns {Promise<any>} */
export const ask = async (path, options = {}) => (await open(path, options)).json();

/** @param {string} path @param {unknown} body @param {RequestInit} options */
export const post = (path, body, options = {}) => ask(path, { method: "POST", body: JSON.stringify(body), ...options });

/**
 * Repeats `work`, while the tab is visible, until it returns true. During an outage the page says that it may be stale.
 * @param {AbortSignal} signal @param {() => Promise<boolean | void>} work
 */
export async function poll(signal, work) {
  while (!signal.aborted) {
    try {
      const isDone = await work();
      showConnection(true);
      if (isDone) return;
    } catch (error) {
      if (signal.aborted) return;
      // A body that is cut short is a TypeError.
      if (error instanceof Problem ? !error.mayPass : !(error instanceof TypeError)) throw error;
      showConnection(false);
    }
    await new Promise((resume) => setTimeout(resume, POLL_INTERVAL));
    if (document.hidden) await new Promise((resume) => addEventListener("visibilitychange", resume, { once: true, signal }));
  }
}

/** @param {boolean} isUp */
function showConnection(isUp) {
  const banner = /** @type {HTMLElement} */ (document.querySelector("#connection"));
  const text = isUp ? "" : "The server cannot be reached, so this may be out of date. Trying again…";
  if (banner.textContent !== text) banner.textContent = text;
  for (const error of isUp ? document.querySelectorAll(".error.passing") : []) {
    error.classList.remove("passing");
    error.textContent = "That did not go through, but the server is back. Try again.";
  }
}
