// Text on a grid of cells, whatever widths the browser's fonts give it.

import { h } from "./dom.js";

const graphemes = new Intl.Segmenter();
const WIDE = new RegExp(
  "[\\u1100-\\u115f\\u2e80-\\u303e\\u3041-\\ua4cf\\uac00-\\ud7a3\\uf900-\\ufaff\\ufe30-\\ufe6f" +
    "\\uff01-\\uff60\\uffe0-\\uffe6\\u{20000}-\\u{3fffd}\\ufe0f\\p{Emoji_Presentation}]",
  "u",
);
// Their letters join, so a cell each would break the words apart.
const JOINED = /[\p{Script=Arabic}\p{Script=Hebrew}\p{Script=Syriac}]/u;

/** Runs of ASCII stay plain text, which a screen reader speaks as words. */
export function cells(text) {
  const parts = [];
  for (const { segment } of graphemes.segment(text)) {
    if (/[^\n -~]/.test(segment) && !JOINED.test(segment)) {
      parts.push(h("span", { "--cells": WIDE.test(segment) ? 2 : 1 }, segment));
    } else if (typeof parts.at(-1) === "string") parts[parts.length - 1] += segment;
    else parts.push(segment);
  }
  return parts;
}
