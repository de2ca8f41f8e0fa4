// How many boxes there are: in all, per class, and over time with the recordings laid end to end.

const TIMELINE = { height: 64, bar: 7, left: 44 };
const recordingStarts = [0];
for (const duration of data.durations) recordingStarts.push(recordingStarts.at(-1) + duration);
const totalSeconds = recordingStarts.at(-1);
const placeOf = (row) => recordingStarts[rows.recording[row]] + (rows.onset[row] + rows.offset[row]) / 2;

function spoken(seconds) {
  if (seconds >= 5400) return `${(seconds / 3600).toFixed(1)} hours`;
  return seconds >= 90 ? `${(seconds / 60).toFixed(1)} minutes` : `${seconds.toPrecision(2)} seconds`;
}

function drawCounts() {
  const shown = ALL_ROWS.filter(FILTERS.all);
  const [boxes, reviewed] = [data.classes.map(() => 0), data.classes.map(() => 0)];
  for (const row of shown) boxes[rows.label[row]]++;
  for (const row of decisions.keys()) reviewed[rows.label[row]]++;
  const most = Math.max(1, ...boxes);
  $("class-rows").replaceChildren(
    classRow(null, "All classes", 0, shown.length, decisions.size),
    ...data.classes.map((name, label) => classRow(label, name, boxes[label] / most, boxes[label], reviewed[label])),
  );
  const extent = `${counted(data.names.length, "recording")}, ${spoken(totalSeconds)}`;
  $("summary").textContent = `${counted(shown.length, "box", "boxes")} in ${extent}`;
  $("export").disabled = !decisions.size;
  drawTimeline(shown.filter((row) => state.label === null || rows.label[row] === state.label));
}

function classRow(label, name, share, ...counts) {
  const bar = element("div", "share");
  bar.style.width = `${100 * share}%`;
  const cells = counts.map((count) => element("td", count ? "" : "quiet", count.toLocaleString("en")));
  const made = element("tr", "", element("td", "label", name), element("td", "", bar), ...cells);
  made.style.setProperty("--colour", label === null ? "#cdd2dc" : colourOf(label));
  return Object.assign(made, { title: name, ariaSelected: label === state.label, onclick: () => chooseClass(label) });
}

function drawTimeline(shown) {
  const [context, width] = surface($("timeline"), TIMELINE.height + 16);
  const count = Math.max(Math.floor((width - TIMELINE.left) / TIMELINE.bar), 1);
  const bins = Array.from({ length: count }, () => new Int32Array(data.classes.length));
  for (const row of shown) bins[Math.min(Math.floor((placeOf(row) / totalSeconds) * count), count - 1)][rows.label[row]]++;
  const most = Math.max(1, ...bins.map((bin) => bin.reduce((a, b) => a + b, 0)));
  const barWidth = (width - TIMELINE.left) / count;
  bins.forEach((bin, index) => {
    let top = TIMELINE.height;
    bin.forEach((boxes, label) => {
      if (!boxes) return;
      const height = (boxes / most) * TIMELINE.height;
      context.fillStyle = colourOf(label);
      context.fillRect(TIMELINE.left + index * barWidth, (top -= height), barWidth - 1, height);
    });
  });
  context.fillStyle = "#667085";
  context.fillRect(TIMELINE.left, TIMELINE.height, width, 0.5);
  context.fillText(data.names[0] ?? "", TIMELINE.left, TIMELINE.height + 10, width / 3);
  Object.assign(context, { textAlign: "center" });
  context.fillText(`a bar is ${spoken(totalSeconds / count)}`, (width + TIMELINE.left) / 2, TIMELINE.height + 10);
  Object.assign(context, { textAlign: "right" }).fillText(most.toLocaleString("en"), TIMELINE.left - 6, 6);
  if (data.names.length > 1) context.fillText(data.names.at(-1), width, TIMELINE.height + 10, width / 3);
}

/** The recording and the time within it, at a point of the timeline. */
function timelineAt(x) {
  const place = Math.max((x - TIMELINE.left) / ($("timeline").clientWidth - TIMELINE.left), 0) * totalSeconds;
  const recording = Math.min(recordingStarts.findLastIndex((start) => start <= place), data.names.length - 1);
  return { place, recording, time: place - recordingStarts[recording] };
}
