// One stretch of one recording: the spectrogram, and below it a lane per class with its scores and boxes.

const LAYOUT = {
  left: 104,
  axis: 24,
  lane: 42,
  lanes: Math.min(4, data.classes.length),
  get picture() {
    return Math.max(200, Math.min(innerHeight - 358 - this.lanes * this.lane, 480));
  },
};
const LONGEST_VIEW = 24 * data.margin;
const curvesOf = groupByRecording(data.curves, (curve) => curve.recording);
let picture = null; // {image, rate} for `state.view`
let targets = []; // the rectangles that can be clicked

/** An event with a margin on both sides, or all of a short recording. The page carries audio by the same rule. */
function viewOf(row) {
  const recording = rows.recording[row];
  if (data.durations[recording] <= 3 * data.margin) return { recording, start: 0, stop: data.durations[recording] };
  const stop = Math.min(rows.offset[row], rows.onset[row] + 4 * data.margin) + data.margin;
  return { recording, start: Math.max(rows.onset[row] - data.margin, 0), stop: Math.min(stop, data.durations[recording]) };
}

function viewAround(recording, middle, length) {
  const duration = data.durations[recording];
  const shown = Math.min(Math.max(length, 0.05), LONGEST_VIEW, duration);
  const start = Math.max(0, Math.min(middle - shown / 2, duration - shown));
  return { recording, start, stop: start + shown };
}

async function showView(view) {
  const moved = ["recording", "start", "stop"].some((key) => view[key] !== state.view[key]);
  state.view = view;
  if (moved) picture = null;
  drawViewer();
  const sound = await soundOf(view).catch(() => notify("This browser cannot decode the page's audio (Ogg Vorbis)."));
  if (state.view !== view) return;
  const width = Math.max(Math.round($("view").clientWidth - LAYOUT.left), 100);
  picture = sound && { image: spectrogram(sound, width, LAYOUT.picture), rate: sound.rate };
  $("absent").hidden = sound?.covered > 0.6;
  $("view").dataset.rate = sound?.rate ?? "";
  if (sound?.rate > 96000 && !$("speed").dataset.chosen) $("speed").value = "0.1"; // ultrasound, brought into earshot
  drawViewer();
}

const xOf = (time) =>
  LAYOUT.left + ((time - state.view.start) / (state.view.stop - state.view.start)) * ($("view").clientWidth - LAYOUT.left);
const timeAt = (x) =>
  state.view.start + ((x - LAYOUT.left) / ($("view").clientWidth - LAYOUT.left)) * (state.view.stop - state.view.start);
const isDrawn = (row) => isTruth(row) || passes(row) || decisions.has(row);

/** The parts of the score curves that are in view, as `{label, start, step, values}`. */
function curvesInView() {
  return curvesOf[state.view.recording].flatMap((curve) => {
    const frames = (curve.bytes ??= bytesOf(curve.values)).length / curve.labels.length;
    const frameAt = (time) => Math.max(0, Math.min(frames, (time - curve.start) / curve.step));
    const [first, last] = [Math.floor(frameAt(state.view.start)), Math.ceil(frameAt(state.view.stop))];
    return curve.labels.map((label, index) => {
      const values = curve.bytes.subarray(index * frames + first, index * frames + last);
      return { label, start: curve.start + first * curve.step, step: curve.step, values };
    });
  });
}

/** The classes with most to show. The threshold has no say, so that nothing moves as it slides. */
function lanesFor(near, curves) {
  const interest = new Map();
  const note = (label, value) => interest.set(label, Math.max(value, interest.get(label) ?? -Infinity));
  for (const { label, values } of curves) note(label, values.reduce((a, b) => Math.max(a, b), 0) / 255);
  for (const row of near) note(rows.label[row], row === state.selected ? Infinity : confidenceOf(row) + isTruth(row) * 200);
  return [...interest.keys()].sort((a, b) => interest.get(b) - interest.get(a)).slice(0, LAYOUT.lanes).sort((a, b) => a - b);
}

function drawViewer() {
  const { recording, start, stop } = state.view;
  const near = rowsOf[recording].filter((row) => rows.onset[row] < stop && rows.offset[row] > start);
  const curves = curvesInView();
  const lanes = lanesFor(near, curves);
  const height = LAYOUT.picture + LAYOUT.axis + lanes.length * LAYOUT.lane;
  const [context, width] = surface($("view"), height);
  const topOf = (label) => LAYOUT.picture + LAYOUT.axis + lanes.indexOf(label) * LAYOUT.lane;
  targets = [];

  context.fillStyle = "#14121f";
  context.fillRect(LAYOUT.left, 0, width, LAYOUT.picture);
  if (picture) context.drawImage(picture.image, LAYOUT.left, 0, width - LAYOUT.left, LAYOUT.picture);
  drawAxes(context, width);
  for (const label of lanes) drawLane(context, width, label, topOf(label));

  context.beginPath();
  context.rect(LAYOUT.left, 0, width, height);
  context.clip();
  for (const curve of curves) if (lanes.includes(curve.label)) drawCurve(context, curve, topOf(curve.label));
  const tagEnds = [];
  for (const row of near.filter(isDrawn)) {
    if (lanes.includes(rows.label[row])) drawInLane(context, row, topOf(rows.label[row]));
    if (!isTruth(row) || row === state.selected) drawOnPicture(context, row, tagEnds);
  }
  $("recording").textContent = data.names[recording];
  drawStrip();
}

function drawAxes(context, width) {
  const { start, stop } = state.view;
  const rough = ((stop - start) * 80) / width;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  Object.assign(context, { fillStyle: "#667085", textAlign: "center" });
  for (let tick = Math.ceil(start / step); tick * step <= stop; tick++) {
    const x = xOf(tick * step);
    context.fillRect(x, LAYOUT.picture, 1, 4);
    const text = clock(tick * step, Math.max(0, -Math.floor(Math.log10(step))));
    if (x < width - 24) context.fillText(text, x, LAYOUT.picture + 13);
  }
  context.textAlign = "right";
  for (let hertz = 250; picture && hertz <= picture.rate / 2; hertz *= 2) {
    const y = LAYOUT.picture * (1 - Math.sqrt(hertz / (picture.rate / 2)));
    if (hertz > picture.rate / 80) context.fillText(`${hertz / 1000} kHz`, LAYOUT.left - 8, Math.max(y, 6));
  }
}

function drawLane(context, width, label, top) {
  context.fillStyle = "#f4f5f8";
  context.fillRect(LAYOUT.left, top, width, LAYOUT.lane - 7);
  Object.assign(context, { fillStyle: colourOf(label), textAlign: "right" });
  const name = data.classes[label];
  context.fillText(name.length > 17 ? `${name.slice(0, 16)}…` : name, LAYOUT.left - 8, top + 18, LAYOUT.left - 8);
}

const yInLane = (top, value) => top + (LAYOUT.lane - 7) * (1 - Math.max(0, Math.min(1, value)));

function drawCurve(context, { label, start, step, values }, top) {
  const [left, perFrame] = [xOf(start), xOf(start + step) - xOf(start)];
  context.beginPath();
  values.forEach((value, frame) => context.lineTo(left + (frame + 0.5) * perFrame, yInLane(top, value / 255)));
  Object.assign(context, { strokeStyle: colourOf(label), lineWidth: 1.2 }).stroke();
}

function extentOf(row) {
  const left = xOf(rows.onset[row]);
  return [left, Math.max(xOf(rows.offset[row]) - left, 2)];
}

/** A box is as high as its confidence. A true event is a bar along the lane's foot, red if it was missed. */
function drawInLane(context, row, top) {
  const [left, width] = extentOf(row);
  const foot = yInLane(top, 0);
  if (isTruth(row)) {
    context.fillStyle = passes(row) ? "#1d2433" : "#e03131";
    context.fillRect(left, foot + 1, width, 3);
    targets.push({ row, left, width, top: foot, height: 7 });
    return;
  }
  const head = Math.min(yInLane(top, confidenceOf(row)), foot - 3);
  const colour = statusOf(row) === "rejected" ? "#98a2b3" : colourOf(rows.label[row]);
  Object.assign(context, { fillStyle: `${colour}${row === state.selected ? "66" : "2e"}`, strokeStyle: colour, lineWidth: 1 });
  context.fillRect(left, head, width, foot - head);
  context.strokeRect(left, head, width, foot - head);
  targets.push({ row, left, width, top, height: foot - top });
}

/** Overlapping boxes start at different heights, so that each one's tag can be read. */
function drawOnPicture(context, row, tagEnds) {
  const [left, width] = extentOf(row);
  const confidence = rows.confidence && !isTruth(row) ? ` ${confidenceOf(row).toFixed(2)}` : "";
  const tag = `${MARKS[statusOf(row)]} ${decisions.get(row) || data.classes[rows.label[row]]}${confidence}`.trim();
  const [tagLeft, tagWidth] = [Math.max(left, LAYOUT.left), context.measureText(tag).width + 10];
  let level = 0;
  while (tagEnds[level] > tagLeft && level < 10) level++;
  tagEnds[level] = Math.max(left + width, tagLeft + tagWidth);
  const top = 2 + level * 20;
  const isSelected = row === state.selected;
  Object.assign(context, { strokeStyle: isSelected ? "#ffffff" : "#ffffff80", lineWidth: isSelected ? 2.5 : 1 });
  context.setLineDash(isTruth(row) || statusOf(row) === "rejected" ? [5, 4] : []);
  context.strokeRect(left, top, width, LAYOUT.picture - top - 2);
  context.setLineDash([]);
  context.fillStyle = statusOf(row) === "rejected" ? "#667085" : colourOf(rows.label[row]);
  context.fillRect(tagLeft, top, tagWidth, 17);
  Object.assign(context, { fillStyle: "white", textAlign: "left" }).fillText(tag, tagLeft + 5, top + 9);
  targets.push({ row, left, width, top, height: LAYOUT.picture - top }, { row, left: tagLeft, width: tagWidth, top, height: 17 });
}

/** The whole recording with its boxes, and the part of it that is in view. */
function drawStrip() {
  const { recording, start, stop } = state.view;
  const [context, width] = surface($("strip"), 16);
  const scale = (width - LAYOUT.left) / data.durations[recording];
  context.fillStyle = "#f4f5f8";
  context.fillRect(LAYOUT.left, 0, width, 16);
  for (const row of rowsOf[recording]) {
    if (isTruth(row) || !passes(row)) continue;
    context.fillStyle = colourOf(rows.label[row]);
    context.fillRect(LAYOUT.left + rows.onset[row] * scale, 5, Math.max((rows.offset[row] - rows.onset[row]) * scale, 1), 6);
  }
  context.strokeStyle = "#1d2433";
  context.strokeRect(LAYOUT.left + start * scale + 0.5, 0.5, Math.max((stop - start) * scale - 1, 3), 15);
  Object.assign(context, { fillStyle: "#667085", textAlign: "right" });
  context.fillText(`of ${clock(data.durations[recording], 0)}`, LAYOUT.left - 8, 8);
}

/** The smallest thing under the pointer, so that a short box within a long one can be reached. */
function rowAt(x, y) {
  const under = targets.filter(({ left, width, top, height }) => x >= left - 2 && x <= left + width + 2 && y >= top && y <= top + height);
  return under.sort((a, b) => a.width * a.height - b.width * b.height)[0]?.row ?? null;
}

function followPlayhead() {
  const time = playing?.now();
  if (playing && time >= playing.stop) stopPlaying();
  $("play").firstChild.textContent = playing ? "Stop " : "Play ";
  $("playhead").hidden = !(playing?.recording === state.view.recording && time >= state.view.start && time <= state.view.stop);
  if (!playing) return;
  $("playhead").style.left = `${xOf(time)}px`;
  cancelAnimationFrame(followPlayhead.frame);
  followPlayhead.frame = requestAnimationFrame(followPlayhead);
}
