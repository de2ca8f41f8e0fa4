// The list of events. Only the rows in sight exist as elements, so its length costs nothing.

const ROW_HEIGHT = 26;
const MARKS = { "": "", accepted: "✓", rejected: "✗", relabelled: "✎" };
const FILTERS = {
  all: (row) => !isTruth(row) && passes(row),
  open: (row) => !isTruth(row) && passes(row) && !decisions.has(row),
  reviewed: (row) => decisions.has(row),
  false: (row) => rows.kind[row] === KIND.falseAlarm && passes(row),
  missed: (row) => isTruth(row) && !passes(row),
};
const bestFirst = ALL_ROWS.toSorted((a, b) => confidenceOf(b) - confidenceOf(a) || a - b);
const ORDERS = { best: bestFirst, worst: bestFirst.toReversed(), time: ALL_ROWS };
let listed = ALL_ROWS;

function fillList() {
  const filter = FILTERS[$("show").value];
  listed = ORDERS[$("order").value].filter((row) => (state.label === null || rows.label[row] === state.label) && filter(row));
  $("list-rows").style.height = `${listed.length * ROW_HEIGHT}px`;
  $("listed").textContent = listed.length.toLocaleString("en");
  drawList();
}

function drawList() {
  const first = Math.max(Math.floor($("list").scrollTop / ROW_HEIGHT) - 4, 0);
  const inSight = [...listed.subarray(first, first + Math.ceil($("list").clientHeight / ROW_HEIGHT) + 8)];
  $("list-rows").replaceChildren(...inSight.map((row, index) => listRow(row, first + index)));
}

function listRow(row, position) {
  const name = data.names[rows.recording[row]];
  const made = element(
    "div",
    "row",
    element("span", "label", decisions.get(row) || data.classes[rows.label[row]]),
    element("span", "quiet", name),
    element("span", "quiet", clock(rows.onset[row])),
    element("span", "", rows.confidence && !isTruth(row) ? confidenceOf(row).toFixed(2) : ""),
    element("span", statusOf(row), MARKS[statusOf(row)]),
  );
  Object.assign(made, { role: "option", ariaSelected: row === state.selected, title: name, onclick: () => select(row, true) });
  made.style.cssText = `top: ${position * ROW_HEIGHT}px; --colour: ${colourOf(rows.label[row])}`;
  return made;
}

function scrollListTo(row) {
  const [list, top] = [$("list"), listed.indexOf(row) * ROW_HEIGHT];
  if (top >= 0) list.scrollTop = Math.min(Math.max(list.scrollTop, top + 2 * ROW_HEIGHT - list.clientHeight), top);
  drawList();
}
