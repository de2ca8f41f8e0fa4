// The list of boxes. Only the rows in sight exist as elements, so its length costs nothing.

import { boxOf } from "./boxes.js";
import { colourOf, data, folderOf } from "./data.js";
import { $, element, grouped, styled } from "./dom.js";
import { listed, positionOf } from "./listing.js";
import { clamp } from "./numbers.js";
import { state } from "./state.js";
import { dateText, timeText } from "./times.js";
import { selectAndPlay } from "./view.js";
import { confidenceText, markOf, statusText } from "./wording.js";

const ROW_HEIGHT = 26;
const TALLEST = 8_000_000; // browsers cut an element off at some millions of pixels

/** How many of the list's pixels pass for each that is scrolled. */
function gearing() {
  const [whole, sight] = [listed.length * ROW_HEIGHT, $("list").clientHeight];
  return whole > TALLEST ? (whole - sight) / (TALLEST - sight) : 1;
}

let followed = null;

export function drawList() {
  $("list-rows").style.height = `${Math.min(listed.length * ROW_HEIGHT, TALLEST)}px`;
  $("listed").textContent = grouped(listed.length);
  const position = positionOf(state.cursor);
  const place = `${state.cursor} ${position}`;
  if (position >= 0 && place !== followed) {
    const [top, list] = [position * ROW_HEIGHT, $("list")];
    list.scrollTop = clamp(list.scrollTop * gearing(), top + 2 * ROW_HEIGHT - list.clientHeight, top) / gearing();
  }
  followed = place;
  drawRows();
}

function drawRows() {
  const { scrollTop, clientHeight } = $("list");
  const first = Math.max(Math.floor((scrollTop * gearing()) / ROW_HEIGHT) - 4, 0);
  const inSight = [...listed.subarray(first, first + Math.ceil(clientHeight / ROW_HEIGHT) + 8)];
  const topOf = (position) => position * ROW_HEIGHT - scrollTop * (gearing() - 1);
  $("list-rows").replaceChildren(...inSight.map((id, index) => listRow(boxOf(id), topOf(first + index))));
}

function listRow(box, top) {
  const name = data.names[box.recording];
  const date = dateText(box.recording, box.onset);
  const made = element(
    "div",
    "row",
    element("span", "label", box.label),
    element("span", "quiet", date ? `${date} ${folderOf(box.recording)}` : name),
    element("span", "quiet", timeText(box.recording, box.onset, 1)),
    element("span", "", confidenceText(box)),
    element("span", statusText(box), markOf(box)),
  );
  Object.assign(made, { role: "option", ariaSelected: box.id === state.selected, title: name }).dataset.id = box.id;
  return styled(made, { top: `${top}px`, "--colour": colourOf(box.label) });
}

export function listenToList() {
  $("list").onscroll = drawRows;
  // Not a click, which is lost if the rows are drawn anew while the button is down.
  $("list-rows").onmousedown = ({ target, button }) => {
    const id = target.closest(".row")?.dataset.id;
    if (id && !button) selectAndPlay(Number(id));
  };
}
