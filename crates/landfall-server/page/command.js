// A command as one text and as its words, by the quoting rules of a POSIX shell. Nothing is expanded.

import { Problem } from "./api.js";

/** A space between words, a line that goes on, a quoted part, an escaped character, or any other. */
const PART = /(?<space>[ \t\n])|\\\n|'(?<single>[^']*)'|"(?<double>(?:[^"\\]|\\.)*)"|\\(?<escaped>.)|(?<bare>.)/gsu;

/** What is refused outside quotes: a shell would not pass it on, or it is not what it looks like. @type {[RegExp, string][]} */
const NOT_BARE = [
  [/['"]/, "a quote is not closed"],
  [/\\/, "it ends in a backslash"],
  [/[|&;<>`]/, "there is no shell for |, &, ;, <, > or `; write sh -c '…', or put the character in quotes"],
  [/[‘’“”„]/, "it has a curly quote; type a straight one"],
  [/[\s\p{Cf}]/u, "it has a non-breaking or invisible space; type a plain one"],
];

/** @param {string} why */
const refusal = (why) => new Problem(0, { field: "command", detail: `command: ${why}` });

/** @param {string} text @returns {string[] | undefined} */
export function splitCommand(text) {
  /** @type {string[]} */
  const words = [];
  let [isInAWord, hasEnded] = [false, false];
  for (const { groups: { space, single, double, escaped, bare } = {} } of text.matchAll(PART)) {
    const why = bare && NOT_BARE.find(([pattern]) => pattern.test(bare))?.[1];
    if (why) throw refusal(why);
    if (space) [isInAWord, hasEnded] = [false, hasEnded || (space === "\n" && words.length > 0)];
    const part = single ?? double?.replace(/\\(?:\n|([$`"\\]))/g, "$1") ?? escaped ?? bare;
    if (part === undefined) continue;
    if (hasEnded) throw refusal("a second line would be a second command; end the first with \\, or write sh -c '…'");
    words.push((isInAWord ? words.pop() : "") + part);
    isInAWord = true;
  }
  return words.length > 0 ? words : undefined;
}

/** The text that gives these words, here and in a shell. @param {string[]} words */
export const joinCommand = (words) => words.map((word) => (/^[\w./:=@,+%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
