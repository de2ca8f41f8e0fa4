// Every command with its keys and its button. The help panel is made from the same table.

import { boxOf } from "./boxes.js";
import { KEYED_CLASSES } from "./class_table.js";
import { data } from "./data.js";
import { $, element } from "./dom.js";
import * as edits from "./edits.js";
import { tell } from "./notices.js";
import { isPlaying, stopPlaying } from "./player.js";
import { timeUnderPointer } from "./pointer.js";
import { drawPrecisionTable } from "./precision_table.js";
import { announce, state } from "./state.js";
import { toggleReviewed, wholeRecording } from "./stretches.js";
import { exportDecisions } from "./transfer.js";
import { changeRecording, lengthOf, pan, playSelected, resetZoom, step, timeAt, zoom } from "./view.js";

const DIGITS = Array.from({ length: KEYED_CLASSES }, (_, index) => String(index + 1));
const NUDGE = 1 / 200; // of the view
const DECIDING = ["accept", "reject", "doubt", "split", "merge", "mark-view", "mark-recording"];

/** A command with a pair of keys gets -1 for the first and 1 for the second. */
const pair = (keys, help, run, more = {}) => ({ keys, help, run: (key) => run(key === keys[0] ? -1 : 1), ...more });

function nudge(edge, direction) {
  edits.reshape({ [edge]: boxOf(state.selected)?.[edge] + direction * NUDGE * lengthOf(state.view) });
}

function chooseLabel(digit) {
  if (digit <= data.classes.length) edits.useLabel(data.classes[digit - 1]);
  else tell(`There is no class ${digit}. Press L to type a new one.`);
}

function showPrecision() {
  drawPrecisionTable();
  $("precision").showModal();
}

/** Only commands that `repeat` run while their key is held, so that no box is decided unheard. */
const COMMANDS = [
  {
    keys: ["Space"],
    button: "play",
    help: "Play the box or the view, or stop",
    run: () => (isPlaying() ? stopPlaying() : playSelected()),
  },
  pair(["↑", "↓"], "Go to the previous or next box in the list", step, { repeat: true }),
  pair(["←", "→"], "Pan", (direction) => pan(direction / 2), { repeat: true }),
  pair(["+", "-"], "Zoom", (direction) => zoom(2 ** direction)),
  { keys: ["0"], help: "Let the zoom suit each box again", run: resetZoom },
  { keys: ["PageUp"], button: "previous", help: "Previous recording", run: () => changeRecording(-1), repeat: true },
  { keys: ["PageDown"], button: "next", help: "Next recording", run: () => changeRecording(1), repeat: true },
  { keys: ["G"], help: "Go to a time or a recording", run: () => $("place").focus() },
  { keys: ["A"], button: "accept", help: "Accept the box, and go on", run: edits.accept },
  { keys: ["R"], button: "reject", help: "Reject it, and go on", run: edits.reject },
  { keys: ["Q"], button: "doubt", help: "Mark it as unsure, and go on", run: edits.doubt },
  {
    keys: ["Shift+A"],
    button: "accept-many",
    help: "Accept all in view, or all in the list",
    run: () => edits.decideMany("accept"),
  },
  {
    keys: ["Shift+R"],
    button: "reject-many",
    help: "Reject all in view, or all in the list",
    run: () => edits.decideMany("reject"),
  },
  { keys: ["L"], help: "Type a label for the box, or for new boxes", run: () => $("label").focus() },
  { keys: DIGITS, shown: ["1 to 9"], help: "Choose that class as the label", run: chooseLabel },
  {
    keys: ["N"],
    help: "Draw a box in the middle of the view",
    run: () => edits.draw({ recording: state.view.recording, onset: timeAt(0.45), offset: timeAt(0.55) }),
  },
  pair(["[", "]"], "Move the box's start", (direction) => nudge("onset", direction), { repeat: true }),
  pair(["{", "}"], "Move its end", (direction) => nudge("offset", direction), { repeat: true }),
  { keys: ["E"], help: "Type its times and frequencies", run: () => $("onset").focus() },
  {
    keys: ["S"],
    button: "split",
    help: "Split it at the pointer, or in the middle",
    run: () => edits.split(timeUnderPointer()),
  },
  { keys: ["M"], button: "merge", help: "Merge it with the next of its class", run: edits.mergeWithNext },
  { keys: ["Delete", "Backspace"], button: "delete", help: "Delete it", run: edits.remove },
  {
    keys: ["V"],
    button: "mark-view",
    help: "Mark the view as fully reviewed, or unmark it",
    run: () => toggleReviewed(state.view),
  },
  {
    keys: ["Shift+V"],
    button: "mark-recording",
    help: "The same for the whole recording",
    run: () => toggleReviewed(wholeRecording()),
  },
  { keys: ["U", "Ctrl+Z"], button: "undo", help: "Undo", run: () => edits.revisit("undo") },
  { keys: ["Shift+U", "Ctrl+Shift+Z"], button: "redo", help: "Redo", run: () => edits.revisit("redo") },
  { keys: ["P"], button: "show-precision", help: "Precision, from the random sample", run: showPrecision },
  { keys: ["?"], button: "show-help", help: "This list", run: () => $("help").showModal() },
  { keys: ["Esc"], help: "Leave a field, a menu or a panel", run: leaveField },
  { keys: [], button: "export", run: exportDecisions },
  { keys: [], button: "import", run: () => $("file").click() },
  { keys: [], button: "show-assessment", run: () => $("assessment").showModal() },
];

const NAMES = { " ": "Space", ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc", "=": "+" };

function nameOf(event) {
  const isAltGraph = event.getModifierState?.("AltGraph"); // how many keyboards type brackets, as Macs do with Option
  const control = (event.ctrlKey && !isAltGraph) || event.metaKey ? "Ctrl+" : "";
  if (/^[a-z]$/i.test(event.key)) {
    return event.altKey ? null : `${control}${event.shiftKey ? "Shift+" : ""}${event.key.toUpperCase()}`;
  }
  return event.altKey && event.key?.length !== 1 ? null : control + (NAMES[event.key] ?? event.key);
}

function leaveField() {
  edits.dropDraft();
  $("label").value = "";
  $("stage").focus();
  announce("view");
}

function onKey(event) {
  const [key, { target }] = [nameOf(event), event];
  const isTheirs = target.matches("input, select") ? key !== "Esc" : target.matches("button") && key === "Space";
  const command = COMMANDS.find(({ keys }) => keys.includes(key));
  if (!command || isTheirs || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  if (command.repeat || !event.repeat) command.run(key);
}

/** A control that was used by pointer hands the keys back. One that was reached by keyboard keeps them. */
function returnFocusAfterPointer() {
  let isByPointer = false;
  const begin = (event) => {
    isByPointer = event.type === "pointerdown";
    if (!event.repeat) tell(null);
  };
  for (const name of ["pointerdown", "keydown"]) addEventListener(name, begin, true);
  const handBack = (controls) => (event) => {
    if (isByPointer && event.target.closest(controls) && !event.target.closest("dialog")) $("stage").focus();
  };
  addEventListener("click", handBack("button"), true);
  addEventListener("click", handBack("[type=radio], [type=checkbox], [type=range]"));
  addEventListener("change", handBack("select"));
}

export function listenToCommands() {
  addEventListener("keydown", onKey);
  returnFocusAfterPointer();
  for (const { keys, shown = keys, button, help, run } of COMMANDS) {
    // The second click of a double click would fall on the next box.
    $(button)?.addEventListener("click", (event) => (event.detail < 2 || !DECIDING.includes(button)) && run());
    if (!help) continue;
    if ($(button)) $(button).title = `${help} (${keys[0]})`;
    const names = element("dt", "", ...shown.map((key) => element("kbd", "", key)));
    $("keys").append(element("div", "", names, element("dd", "", help)));
  }
}
