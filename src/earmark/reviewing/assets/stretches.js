// Marking stretches as fully reviewed, so that whatever has no box there is a true negative.

import { stretchesIn } from "./boxes.js";
import { data } from "./data.js";
import { counted } from "./dom.js";
import { undecidedIn, VERDICTS } from "./edits.js";
import { change, together } from "./ledger.js";
import { ask } from "./notices.js";
import { outside, rounded } from "./numbers.js";
import { state } from "./state.js";
import { spanRow } from "./table.js";

export const wholeRecording = () => ({ ...state.view, start: 0, stop: data.durations[state.view.recording] });

/** For the class that is listed, or else for all. */
export function isReviewed({ recording, start, stop }) {
  const marked = stretchesIn(recording).filter(({ label }) => label === null || label === state.className);
  return !outside({ onset: start, offset: stop }, marked).length;
}

export async function toggleReviewed(view) {
  const span = { onset: rounded(view.start, 6), offset: rounded(view.stop, 6), label: state.className };
  if (isReviewed(view)) return unmark(view.recording, span);
  // Left undecided, these would look like events on the page, and be negatives in the file.
  const undecided = undecidedIn(view);
  const question = `${counted(undecided.length, "box here has", "boxes here have")} no decision yet.`;
  const verdict = undecided.length ? await ask(question, { accept: "Accept them", reject: "Reject them" }) : "accept";
  if (verdict) change(together([marking(view.recording, span), ...undecidedIn(view).map(VERDICTS[verdict])]));
}

const touching = (recording, { onset, offset }) =>
  stretchesIn(recording).filter((other) => other.onset <= offset && other.offset >= onset);

/** Stretches that touch become one. */
function marking(recording, span) {
  const joined = touching(recording, span).filter(({ label }) => label === span.label);
  const onset = Math.min(span.onset, ...joined.map((other) => other.onset));
  const offset = Math.max(span.offset, ...joined.map((other) => other.offset));
  return { remove: joined.map(({ row }) => row), add: [spanRow(data.names[recording], { ...span, onset, offset })] };
}

function unmark(recording, span) {
  const cut = touching(recording, span).filter(({ label }) => label === null || label === span.label);
  const rest = cut.flatMap((other) => outside(other, [span]).map((part) => ({ ...part, label: other.label })));
  change({ remove: cut.map(({ row }) => row), add: rest.map((part) => spanRow(data.names[recording], part)) });
}
