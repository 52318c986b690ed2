import { open, poll } from "./api.js";
import { fill, wordsOf } from "./elements.js";

const LONGEST_LOG = 500_000;
// eslint-disable-next-line no-control-regex -- programs colour their logs
const COLOURS = /\u001b\[[0-9;]*[A-Za-z]/g;

/** Only ever appends, and cuts from the start, so that a selection stays. @param {HTMLElement} log @param {string} text */
function append(log, text) {
  const isAtTheEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  const node = /** @type {Text} */ (log.lastChild ?? log.appendChild(new Text()));
  node.appendData(text.slice(-2 * LONGEST_LOG).replace(COLOURS, ""));
  if (node.length > LONGEST_LOG) {
    node.deleteData(0, node.length - LONGEST_LOG);
    if (log.firstChild === node) log.prepend("[the download has the earlier lines]\n");
  }
  if (isAtTheEnd) log.scrollTop = log.scrollHeight;
}

/** @param {string} path @param {HTMLElement} log @param {AbortSignal} signal @param {() => boolean} hasEnded */
export function followLog(path, log, signal, hasEnded) {
  const decoder = new TextDecoder();
  let offset = "0";
  return poll(signal, async () => {
    // The final phase is stored after the whole log.
    const isWhole = hasEnded();
    for (;;) {
      const answer = await open(`${path}/logs?offset=${offset}`, { signal });
      const bytes = await answer.arrayBuffer();
      if (bytes.byteLength === 0) return isWhole;
      offset = answer.headers.get("landfall-offset") ?? offset;
      append(log, decoder.decode(bytes, { stream: true }));
    }
  }).catch((error) => fill(log, wordsOf(error)));
}
