// The page's data, what is being looked at, and the decisions. The other scripts follow this one in the same module.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const { rows } = data;
const ALL_ROWS = Int32Array.from(rows.onset.keys());
const KIND = { box: 0, hit: 1, falseAlarm: 2, truth: 3 };

const state = {
  threshold: null, // null stands for each class's own
  label: null, // the class that is listed, or null for all
  selected: null,
  view: { recording: 0, start: 0, stop: 1 },
};

const colourOf = (label) => data.colours[label % data.colours.length];
const isTruth = (row) => rows.kind[row] === KIND.truth;
const confidenceOf = (row) => rows.confidence?.[row] ?? 1;
const counted = (count, noun, plural = `${noun}s`) => `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

/** Whether a box is above the threshold, or a true event is found at it. */
function passes(row) {
  if (state.threshold !== null) return rows.confidence[row] >= state.threshold;
  return rows.detected ? rows.detected[row] === 1 : true;
}

function groupByRecording(items, recordingOf) {
  const groups = data.names.map(() => []);
  for (const item of items) groups[recordingOf(item)].push(item);
  return groups;
}
const rowsOf = groupByRecording(ALL_ROWS, (row) => rows.recording[row]);

function clock(seconds, decimals = 1) {
  const rounded = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

/** Text only ever enters the page through here and through `textContent`, so a label cannot become markup. */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** A canvas's context in CSS pixels, cleared and sharp on any screen. */
function surface(canvas, height) {
  const width = canvas.clientWidth;
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return [Object.assign(context, { font: "11px system-ui, sans-serif", textBaseline: "middle" }), width];
}

function notify(message) {
  Object.assign($("notice"), { textContent: message, hidden: !message });
}

// A decision is the label that a box should have, or "" where it should have none.
const decisions = new Map();
const undoable = [];
const PREFIX = `earmark:${data.id}:`;
const keyOf = (row) =>
  PREFIX + JSON.stringify([data.names[rows.recording[row]], rows.onset[row], rows.offset[row], data.classes[rows.label[row]]]);

function withStorage(action) {
  try {
    action(localStorage);
  } catch {
    notify("This browser is not keeping your decisions. Export them before you close the page.");
  }
}

function loadDecisions() {
  withStorage((storage) => {
    const keys = new Set(Object.keys(storage).filter((key) => key.startsWith(PREFIX)));
    decisions.clear();
    for (const row of keys.size ? ALL_ROWS : []) {
      const key = keyOf(row);
      if (!isTruth(row) && keys.has(key)) decisions.set(row, storage.getItem(key));
    }
  });
}

/** `undefined` takes a decision back. Each is stored on its own, so two tabs do not overwrite each other's. */
function setDecision(row, label) {
  if (label === undefined) decisions.delete(row);
  else decisions.set(row, label);
  withStorage((storage) => (label === undefined ? storage.removeItem(keyOf(row)) : storage.setItem(keyOf(row), label)));
}

function statusOf(row) {
  const label = decisions.get(row);
  if (label === undefined) return "";
  if (label === "") return "rejected";
  return label === data.classes[rows.label[row]] ? "accepted" : "relabelled";
}

/** Each decision says that one class was checked over one box, and nothing about any other class or time. */
function decisionsAsTable() {
  const table = [["filename", "onset", "offset", "event_label", "reviewed_onset", "reviewed_offset", "reviewed_label"]];
  for (const row of [...decisions.keys()].sort((a, b) => a - b)) {
    const [name, times] = [data.names[rows.recording[row]], [rows.onset[row], rows.offset[row]]];
    const [proposed, decided] = [data.classes[rows.label[row]], decisions.get(row)];
    if (decided !== proposed) table.push([name, "", "", "", ...times, proposed]);
    if (decided !== "") table.push([name, ...times, decided, ...times, decided]);
  }
  // As Earmark writes CSV: an apostrophe keeps a spreadsheet from running text as a formula.
  const text = (cell) => `"${cell.replace(/^(?='*[-+=@\t\r])/, "'").replaceAll('"', '""')}"`;
  return table.map((cells) => `${cells.map((cell) => (cell && typeof cell === "string" ? text(cell) : cell))}\n`).join("");
}
