// Splits and joins a command line by the quoting rules of a POSIX shell. Nothing is expanded.

import { refusal } from "./form.js";

/** A separator, a line continuation, a quoted part, an escaped character, or any other character. */
const PART = /(?<space>[ \t\n])|\\\n|'(?<single>[^']*)'|"(?<double>(?:[^"\\]|\\.)*)"|\\(?<escaped>.)|(?<bare>.)/gsu;

/** Rejected outside quotes: shell syntax, and lookalikes of quotes and spaces. @type {[RegExp, string][]} */
const NOT_BARE = [
  [/['"]/, "a quote is not closed"],
  [/\\/, "it ends in a backslash"],
  [/[|&;<>`]/, "there is no shell for |, &, ;, <, > or `; write sh -c '…', or put the character in quotes"],
  [/[‘’“”„]/, "it has a curly quote; type a straight one"],
  [/[\s\p{Cf}]/u, "it has a non-breaking or invisible space; type a plain one"],
];

/** @param {string} text @returns {string[] | undefined} */
export function splitCommand(text) {
  /** @type {string[]} */
  const words = [];
  let [isInAWord, hasEnded] = [false, false];
  for (const { groups: { space, single, double, escaped, bare } = {} } of text.matchAll(PART)) {
    const why = bare && NOT_BARE.find(([pattern]) => pattern.test(bare))?.[1];
    if (why) throw refusal("command", why);
    if (space) [isInAWord, hasEnded] = [false, hasEnded || (space === "\n" && words.length > 0)];
    const part = single ?? double?.replace(/\\(?:\n|([$`"\\]))/g, "$1") ?? escaped ?? bare;
    if (part === undefined) continue;
    if (hasEnded) throw refusal("command", "a second line would be a second command; end the first with \\, or write sh -c '…'");
    words.push((isInAWord ? words.pop() : "") + part);
    isInAWord = true;
  }
  return words.length > 0 ? words : undefined;
}

/** Quotes words so that `splitCommand` and a shell both read them back. @param {string[]} words */
export const joinCommand = (words) => words.map((word) => (/^[\w./:=@,+%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
