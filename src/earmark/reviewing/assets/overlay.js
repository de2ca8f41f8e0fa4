// The boxes and the reviewed stretches over the spectrogram.

import { stretchesIn } from "./boxes.js";
import { colourOf, KIND } from "./data.js";
import { $, element, percent, styled } from "./dom.js";
import { draft } from "./edits.js";
import { isOfClass } from "./listing.js";
import { across, band } from "./picture.js";
import { heightOf } from "./spectrogram.js";
import { state } from "./state.js";
import { boxesInView, isInView, lengthOf } from "./view.js";
import { confidenceText, markOf, statusText } from "./wording.js";

const TAG = { height: 18, letter: 6.5, levels: 6 };
const EDGES = ["onset", "offset", "low", "high"];

/** Places an element over a box's times, and its frequencies if it has any. */
export function over(made, box) {
  const [low, high] = box.low == null ? [0, 1] : [box.low, box.high].map((hertz) => heightOf(hertz, band()));
  return styled(across(made, box), { top: percent(1 - high), height: percent(high - low) });
}

export function drawOverlay() {
  const boxes = boxesInView().filter((box) => box.kind !== KIND.truth || box.id === state.selected);
  const tagEnds = [];
  const made = new Map(boxes.map((box) => [box, boxElement(box, tagEnds)]));
  // The shortest lie on top, so that a box within another can be reached.
  boxes.sort((a, b) => b.offset - b.onset - (a.offset - a.onset));
  $("boxes").replaceChildren(...boxes.map((box) => made.get(box)));
  if (draft && isInView(draft)) $("boxes").append(over(element("div", "box draft"), draft));

  const { recording } = state.view;
  const stretches = stretchesIn(recording).filter((stretch) => isInView({ recording, ...stretch }));
  $("reviewed").replaceChildren(...stretches.map(stretchElement));
}

function boxElement(box, tagEnds) {
  const made = over(element("div", `box ${statusText(box)}`), box);
  made.dataset.id = box.id;
  if (!isOfClass(box)) {
    made.classList.add("dimmed");
    return made;
  }
  const text = [markOf(box), box.label, confidenceText(box)].filter(Boolean).join(" ");
  const level = box.low == null ? tagLevel(box, text, tagEnds) : -1;
  if (level < TAG.levels || box.id === state.selected) {
    const isAtTop = box.high == null || heightOf(box.high, band()) > 0.92;
    made.append(styled(element("span", "tag", text), { top: `${(isAtTop ? Math.max(level, 0) : -1) * TAG.height}px` }));
  }
  if (box.id === state.selected) {
    made.classList.add("selected");
    const isSeen = { onset: box.onset >= state.view.start, offset: box.offset <= state.view.stop };
    for (const edge of EDGES.filter((name) => isSeen[name] ?? true)) {
      made.appendChild(element("div", "edge")).dataset.edge = edge;
    }
  }
  return styled(made, { "--colour": colourOf(box.label) });
}

/** Tags that would cover each other stand at different heights. */
function tagLevel(box, text, tagEnds) {
  const start = Math.max(box.onset, state.view.start);
  let level = 0;
  while (level < TAG.levels && tagEnds[level] > start) level++;
  tagEnds[level] = start + ((text.length + 2) * TAG.letter * lengthOf(state.view)) / $("view").width;
  return level;
}

function stretchElement(stretch) {
  const text = stretch.label === null ? "reviewed" : `reviewed for ${stretch.label}`;
  return Object.assign(across(element("div", stretch.label === null ? "" : "partly", text), stretch), { title: text });
}
