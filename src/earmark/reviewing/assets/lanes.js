// Below the spectrogram, a lane for each of a few classes, with its score curve, its boxes and its true events.

import { boxesIn, STATUS } from "./boxes.js";
import { colourOf, data, KIND } from "./data.js";
import { $, element, pointerIn, styled, surface } from "./dom.js";
import { passes } from "./listing.js";
import { curvesOf } from "./media.js";
import { clamp } from "./numbers.js";
import { state } from "./state.js";
import { boxesInView, selectAndPlay, shareOf, timeAt } from "./view.js";

const MOST_LANES = 4;
const FOOT = 5; // pixels, for the true events

let scores = { of: null, curves: [] };

export function drawLanes() {
  const near = boxesIn(state.view);
  const selected = near.find((box) => box.id === state.selected);
  const foremost = [...new Set([selected?.label, selected?.proposal?.label, state.className].filter(Boolean))];
  loadCurves([...new Set([...foremost, ...classesByInterest(near, [])])].slice(0, 2 * MOST_LANES));
  const names = [...new Set([...foremost, ...classesByInterest(near, scores.curves)])].slice(0, MOST_LANES).sort();

  // The room does not follow the lanes in view, or the picture would change its size from box to box.
  $("lanes").style.setProperty("--lanes", Math.min(data.classes.length, MOST_LANES));
  $("lanes").replaceChildren(...names.map(laneElement));
  const boxes = Map.groupBy(boxesInView(), (box) => box.label);
  names.forEach((name, index) => {
    drawLane($("lanes").children[index].lastChild, name, boxes.get(name) ?? []);
  });
}

async function loadCurves(classes) {
  const wanted = JSON.stringify([state.view, classes.toSorted()]);
  if (scores.of === wanted) return;
  const mine = { of: wanted, view: state.view, curves: scores.view === state.view ? scores.curves : [] };
  scores = mine;
  mine.curves = await curvesOf(state.view, classes).catch(() => []); // the picture says why
  if (scores === mine && mine.curves.length) drawLanes();
}

/** The threshold has no say, so that nothing moves as it slides. */
function classesByInterest(boxes, curves) {
  const interest = new Map();
  const note = (name, value) => interest.set(name, Math.max(value, interest.get(name) ?? -Infinity));
  for (const { name, values } of curves) note(name, values.reduce((a, b) => Math.max(a, b), 0) / 255);
  for (const box of boxes) note(box.label, box.kind === KIND.truth ? 200 : (box.confidence ?? 1));
  return [...interest.keys()].sort((a, b) => interest.get(b) - interest.get(a));
}

function laneElement(name) {
  const canvas = element("canvas", "");
  canvas.onclick = (event) => {
    const time = timeAt(pointerIn(canvas, event).x);
    const under = boxesInView().filter((box) => box.label === name && box.onset <= time && time <= box.offset);
    if (under.length) selectAndPlay((under.find((box) => box.kind !== KIND.truth) ?? under[0]).id, state.view);
  };
  const lane = element("div", "lane", Object.assign(element("span", "", name), { title: name }), canvas);
  lane.classList.toggle("dimmed", state.className !== null && name !== state.className);
  return styled(lane, { color: colourOf(name) });
}

/** A box is as high as its confidence. A true event is a bar along the foot, red if it was missed. */
function drawLane(canvas, name, boxes) {
  const { context, width, height } = surface(canvas);
  const yOf = (value) => 1 + (height - FOOT - 1) * (1 - clamp(value, 0, 1));
  for (const box of boxes) {
    const left = shareOf(box.onset) * width;
    const length = Math.max(shareOf(box.offset) * width - left, 2);
    if (box.kind === KIND.truth) {
      context.fillStyle = passes(box.id) ? "#1d2433" : "#e03131";
      context.fillRect(left, height - 3, length, 3);
      continue;
    }
    const [top, colour] = [
      Math.min(yOf(box.confidence ?? 1), yOf(0) - 3),
      box.status === STATUS.rejected ? "#98a2b3" : colourOf(name),
    ];
    Object.assign(context, { fillStyle: `${colour}${box.id === state.selected ? "66" : "2e"}`, strokeStyle: colour });
    context.fillRect(left, top, length, yOf(0) - top);
    context.strokeRect(left, top, length, yOf(0) - top);
  }
  const curves = scores.curves.filter((curve) => curve.name === name);
  for (const { start, step, values } of curves) {
    context.beginPath();
    for (const [frame, value] of values.entries()) {
      context.lineTo(shareOf(start + frame * step) * width, yOf(value / 255));
      context.lineTo(shareOf(start + (frame + 1) * step) * width, yOf(value / 255));
    }
    Object.assign(context, { strokeStyle: colourOf(name), lineWidth: 1.3 }).stroke();
  }
  Object.assign(canvas, { role: "img", ariaLabel: `${name}: boxes${curves.length ? " and score curve" : ""}` });
}
