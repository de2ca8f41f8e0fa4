// How a box is described, in the list, on the picture and above it.

import { STATUS } from "./boxes.js";
import { data, KIND } from "./data.js";

const MARKS = { accepted: "✓", rejected: "✗", relabelled: "✎", unsure: "?", overruled: "–", open: "" };

/** A word that is also a class of the style sheet. */
export function statusText(box) {
  if (box.status === STATUS.accepted && box.proposal && box.proposal.label !== box.label) return "relabelled";
  return Object.keys(STATUS).find((name) => STATUS[name] === box.status);
}

export const markOf = (box) => MARKS[statusText(box)];

export const confidenceText = (box) =>
  data.hasConfidences && box.confidence !== null && box.kind !== KIND.truth ? box.confidence.toFixed(2) : "";
