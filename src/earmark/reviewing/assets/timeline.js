// Two overviews: all recordings end to end with their boxes as bars, and the present recording as a strip.

import { drawn, stretchesIn } from "./boxes.js";
import { colourOf, data, folderOf, labelFor, places, proposals } from "./data.js";
import { $, element, grouped, percent, pointerIn, styled, surface } from "./dom.js";
import { positionOf, shownLabels } from "./listing.js";
import { firstWhere } from "./numbers.js";
import { state } from "./state.js";
import { hasClock, momentText, offsetText, spoken } from "./times.js";
import { boxesInView, goTo, lengthOf, select, show, viewAround } from "./view.js";

const BAR = 7; // pixels
const FOOT = 4;
const LABELS = 4;
const REVIEWED = "#12805c";
const TOTAL = places.at(-1);

function placeAt(share) {
  const recording = firstWhere(1, data.names.length, (index) => places[index] > share * TOTAL) - 1;
  return { recording, time: share * TOTAL - places[recording] };
}

const placeText = ({ recording, time }) => `${data.names[recording]} at ${momentText(recording, time)}`;

/** The shown boxes in each of `count` equal parts of the places from `start` to `stop`, by part and then class. */
function histogram(start, stop, count) {
  const classes = data.classes.length;
  const counts = new Int32Array(count * classes);
  const placeOf = (id) => places[proposals.recording[id]] + proposals.onset[id];
  const firstIn = (part) =>
    firstWhere(0, shownLabels.length, (id) => placeOf(id) >= start + (part * (stop - start)) / count);
  for (let part = 0, id = firstIn(0); part < count; part++) {
    for (const end = firstIn(part + 1); id < end; id++)
      if (shownLabels[id] >= 0) counts[part * classes + shownLabels[id]]++;
  }
  for (const { recording, onset, label } of drawn.values()) {
    const part = Math.floor(((places[recording] + onset - start) / (stop - start)) * count);
    if (part >= 0 && part < count) counts[part * classes + labelFor(label)]++;
  }
  const isListed = (label) => state.className === null || data.classes[label] === state.className;
  return Array.from({ length: count }, (_, part) =>
    counts.subarray(part * classes, (part + 1) * classes).map((boxes, label) => (isListed(label) ? boxes : 0)),
  );
}

function fillReviewed(context, recording, xOf, top) {
  for (const { onset, offset, label } of stretchesIn(recording)) {
    context.fillStyle = label === null ? REVIEWED : `${REVIEWED}55`;
    context.fillRect(xOf(onset), top, Math.max(xOf(Math.min(offset, data.durations[recording])) - xOf(onset), 1), FOOT);
  }
}

export function drawTimeline() {
  const { context, width, height } = surface($("timeline"));
  const count = Math.max(Math.floor(width / BAR), 1);
  const bars = histogram(0, TOTAL, count);
  const most = Math.max(...bars.map((bar) => bar.reduce((a, b) => a + b, 0)));
  bars.forEach((bar, index) => {
    let top = height - FOOT - 1;
    bar.forEach((boxes, label) => {
      if (!boxes) return;
      const rise = (boxes / most) * (height - FOOT - 1);
      top -= rise;
      context.fillStyle = colourOf(data.classes[label]);
      context.fillRect((index * width) / count, top, width / count - 1, rise);
    });
  });
  data.names.forEach((_, recording) => {
    fillReviewed(context, recording, (time) => ((places[recording] + time) / TOTAL) * width, height - FOOT);
  });
  $("timeline-scale").textContent = most ? `up to ${grouped(most)} in ${spoken(TOTAL / count)}` : "";
  drawMarks(width);
}

/** Where recordings are too many for a border each, those between folders still show. */
function drawMarks(width) {
  const all = [...data.names.keys()].slice(1);
  const between =
    all.length * 4 < width ? all : all.filter((recording) => folderOf(recording) !== folderOf(recording - 1));
  const borders = (between.length * 4 < width ? between : []).map((recording) =>
    styled(element("div", "border"), { left: percent(places[recording] / TOTAL) }),
  );
  $("borders").replaceChildren(...borders);
  const ticks = Array.from({ length: LABELS }, (_, tick) => {
    const { recording, time } = placeAt(tick / LABELS);
    const text = hasClock(recording)
      ? `${folderOf(recording)} ${momentText(recording, time)}`
      : placeText({ recording, time });
    return styled(element("span", "", text), { left: percent(tick / LABELS) });
  });
  $("timeline-axis").replaceChildren(...ticks);
}

export function drawStrip() {
  const { recording, start, stop } = state.view;
  const { context, width, height } = surface($("strip"));
  const xOf = (time) => (time / data.durations[recording]) * width;
  histogram(places[recording], places[recording + 1], Math.floor(width / 2)).forEach((bar, index, bars) => {
    const label = bar.findIndex(Boolean);
    if (label < 0) return;
    context.fillStyle = colourOf(data.classes[label]);
    context.fillRect((index * width) / bars.length, 3, 2, height - FOOT - 5);
  });
  fillReviewed(context, recording, xOf, height - FOOT);
  context.strokeStyle = "#1d2433";
  context.strokeRect(xOf(start) + 0.5, 0.5, Math.max(xOf(stop) - xOf(start) - 1, 3), height - 1);
  $("duration").textContent = `of ${offsetText(data.durations[recording], 0)}`;
  $("here").style.left = percent((places[recording] + (start + stop) / 2) / TOTAL);
}

export function listenToOverviews() {
  const pointed = (event) => placeAt(pointerIn($("timeline"), event).x);
  $("timeline").onmousemove = (event) => $("timeline-place").replaceChildren(placeText(pointed(event)));
  $("timeline").onmouseleave = () => $("timeline-place").replaceChildren();
  $("timeline").onclick = (event) => {
    const { recording, time } = pointed(event);
    state.selected = null;
    goTo(recording, time);
    const near = boxesInView().filter((box) => positionOf(box.id) >= 0);
    const distance = (box) => Math.max(box.onset - time, time - box.offset, 0);
    if (near.length) select(near.reduce((a, b) => (distance(b) < distance(a) ? b : a)).id, state.view);
  };
  $("strip").onclick = (event) => {
    const { recording } = state.view;
    show(viewAround(recording, pointerIn($("strip"), event).x * data.durations[recording], lengthOf(state.view)));
  };
}
