// The classes, each with its boxes and how many of those have a decision.

import { drawn, STATUS, statuses } from "./boxes.js";
import { colourOf, data, labelFor, PROPOSALS, places } from "./data.js";
import { $, counted, element, grouped, styled } from "./dom.js";
import { shownLabels } from "./listing.js";
import { state } from "./state.js";
import { spoken } from "./times.js";

export const KEYED_CLASSES = 9;

export function drawClassTable() {
  const [boxes, reviewed] = [new Int32Array(data.classes.length), new Int32Array(data.classes.length)];
  for (let id = 0; id < PROPOSALS; id++) {
    const label = shownLabels[id];
    if (label < 0) continue;
    boxes[label]++;
    if (statuses[id] !== STATUS.open) reviewed[label]++;
  }
  for (const box of drawn.values()) for (const counts of [boxes, reviewed]) counts[labelFor(box.label)]++;
  const [allBoxes, allReviewed] = [boxes, reviewed].map((counts) => counts.reduce((a, b) => a + b, 0));

  // Rows are filled in and not made anew, so that the one with the focus keeps it.
  const { rows } = $("class-rows");
  [null, ...data.classes].forEach((name, index) => {
    if (index === rows.length) addRow(name, index);
    const counts = name === null ? [allBoxes, allReviewed] : [boxes[index - 1], reviewed[index - 1]];
    [rows[index].cells[1].textContent, rows[index].cells[2].textContent] = counts.map(grouped);
    rows[index].querySelector("input").checked = name === state.className;
  });
  const extent = `${counted(data.names.length, "recording")}, ${spoken(places.at(-1))}`;
  $("summary").textContent = `${counted(allBoxes, "box", "boxes")} in ${extent}`;
}

function addRow(name, index) {
  const choice = Object.assign(element("input", ""), { type: "radio", name: "class", value: index - 1 });
  const key = index > 0 && index <= KEYED_CLASSES ? [element("kbd", "", String(index))] : [];
  const title = Object.assign(element("label", "", choice, element("span", "label", name ?? "All classes"), ...key), {
    title: name ?? "",
  });
  const row = element("tr", "", element("td", "", title), element("td", ""), element("td", ""));
  $("class-rows").append(styled(row, { "--colour": name === null ? "#cdd2dc" : colourOf(name) }));
  if (name !== null) $("labels").append(new Option(name));
}
