// Requests and streams. The token stays in this tab's storage and travels in a header, so no other site can use it.

/**
 * @typedef {{code: string, message: string, hint?: string, log: string[], patience: {state: string, until?: string}}} Cause
 * @typedef {{time: string, phase: string, code: ?string, message: ?string}} Moment
 * @typedef {{id: string, user: string, kind: string, name: ?string, image: ?string, template: ?string, profile: ?string,
 *   command: string[], envNames: string[], namespace: string, url: ?string, phase: string, exitCode: ?number,
 *   causes: Cause[], pod: ?string, node: ?string, createdAt: string, startedAt: ?string, finishedAt: ?string,
 *   expiresAt: ?string, history?: Moment[]}} Workload
 * @typedef {{user: string, admin: boolean}} Account
 */

const TOKEN = "landfall-token";
const PAUSE = 1000;

export class Problem extends Error {
  /** @param {number} status @param {{detail?: string, field?: string}} body */
  constructor(status, body) {
    super(body.detail ?? `the server answered ${status}`);
    this.status = status;
    this.field = body.field;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

/** @param {?string} token */
export function keepToken(token) {
  if (token === null) sessionStorage.removeItem(TOKEN);
  else sessionStorage.setItem(TOKEN, token);
  dispatchEvent(new Event("account"));
}

/** @param {string} path @param {RequestInit} options */
export async function open(path, options = {}) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem(TOKEN)}`, ...options.headers };
  const answer = await fetch(`v1/${path}`, { ...options, headers });
  if (answer.ok) return answer;
  if (answer.status === 401 && hasToken()) keepToken(null);
  throw new Problem(answer.status, await answer.json().catch(() => ({})));
}

/** @param {string} path @param {RequestInit} options @returns {Promise<any>} */
export const ask = async (path, options = {}) => (await open(path, options)).json();

/** @param {Response} answer @param {(text: string) => void} take */
export async function read(answer, take) {
  const reader = answer.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) take(piece.value);
}

/**
 * Retries `work` until it returns true or gets a 4xx other than 429. Meanwhile the page warns that it may be stale.
 * @param {AbortSignal} signal @param {() => Promise<boolean>} work
 */
export async function persist(signal, work) {
  while (!signal.aborted) {
    try {
      if (await work()) return;
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Problem && error.status < 500 && error.status !== 429) throw error;
      sayConnection("The server cannot be reached, so this may be out of date. Trying again…");
    }
    await new Promise((resume) => setTimeout(resume, PAUSE));
  }
}

/** @param {string} text */
export function sayConnection(text) {
  document.querySelector("#connection")?.replaceChildren(text);
}

/**
 * Calls `refresh` once the stream of events is open, and again after events that `matter`. One call runs at a time.
 * @param {Account} account @param {AbortSignal} signal @param {() => Promise<void>} refresh
 * @param {(events: string) => boolean} matter
 */
export function keepFresh(account, signal, refresh, matter = () => true) {
  return persist(signal, async () => {
    const attempt = new AbortController();
    try {
      const answer = await open(`events?all=${account.admin}`, { signal: AbortSignal.any([signal, attempt.signal]) });
      const reader = answer.body?.pipeThrough(new TextDecoderStream()).getReader();
      await refresh();
      sayConnection("");
      let pending = "";
      for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
        const lines = (pending + piece.value).split("\n");
        pending = lines.pop() ?? "";
        if (lines.some((line) => line.startsWith("data:") && matter(line))) await refresh();
      }
      return false;
    } finally {
      attempt.abort();
    }
  });
}
