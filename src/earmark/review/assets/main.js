// What the keys and the controls do.

function refresh() {
  fillList();
  drawCounts();
  describeSelection();
  drawViewer();
}

function describeSelection() {
  const row = state.selected;
  for (const id of ["accept", "reject", "relabel"]) $(id).disabled = row === null || isTruth(row);
  $("undo").disabled = !undoable.length && !decisions.has(row);
  if (row === null) return $("selection").replaceChildren();
  const decimals = data.margin < 2 ? 3 : 2;
  const verdict = ["", "matches the truth", "false alarm", passes(row) ? "true event, found" : "true event, missed"];
  const facts = [
    data.classes[rows.label[row]],
    `${clock(rows.onset[row], decimals)} to ${clock(rows.offset[row], decimals)}`,
    rows.confidence && !isTruth(row) && `confidence ${confidenceOf(row).toFixed(2)}`,
    verdict[rows.kind[row]],
  ];
  const status = statusOf(row) === "relabelled" ? `relabelled as ${decisions.get(row)}` : statusOf(row);
  $("selection").replaceChildren(element("span", "quiet", facts.filter(Boolean).join(" · ")), " ", element("b", statusOf(row), status));
}

function select(row, andPlay = false, view = viewOf(row)) {
  state.selected = row;
  stopPlaying();
  scrollListTo(row);
  describeSelection();
  showView(view);
  if (andPlay) playSelected();
}

function playSelected() {
  const row = state.selected;
  const { recording, start, stop } = state.view;
  if (row === null || rows.recording[row] !== recording || rows.offset[row] <= start || rows.onset[row] >= stop) return play(state.view);
  const lead = data.margin / 25;
  return play({ recording, start: Math.max(rows.onset[row] - lead, start), stop: Math.min(rows.offset[row] + lead, stop) });
}

/** The listed row after or before the selected one, which itself may have left the list. */
function neighbour(direction) {
  const order = ORDERS[$("order").value];
  const inList = new Set(listed);
  if (state.selected === null) return listed[0] ?? null;
  for (let at = order.indexOf(state.selected) + direction; at >= 0 && at < order.length; at += direction) {
    if (inList.has(order[at])) return order[at];
  }
  return null;
}

function step(direction) {
  const row = neighbour(direction);
  if (row !== null) select(row, true);
}

function decide(label) {
  const row = state.selected;
  if (row === null || isTruth(row)) return;
  undoable.push([row, decisions.get(row)]);
  setDecision(row, label);
  refresh();
  step(1);
}

/** Takes back the selected box's decision, or else the latest one. */
function undo() {
  const [row, label] = decisions.has(state.selected) ? [state.selected, undefined] : (undoable.pop() ?? []);
  if (row === undefined) return;
  setDecision(row, label);
  refresh();
  select(row);
}

function askForLabel() {
  if ($("relabel").disabled) return;
  const known = new Set([...data.classes, ...decisions.values()].filter(Boolean));
  $("labels").replaceChildren(...[...known].map((label) => new Option(label)));
  $("relabel-form").hidden = false;
  Object.assign($("new-label"), { value: "" }).focus();
}

function chooseClass(label) {
  state.label = label === state.label ? null : label;
  restartList();
}

function restartList() {
  refresh();
  if (listed.length) select(listed[0]);
}

function setThreshold() {
  const useTuned = !rows.confidence || $("tuned").checked;
  state.threshold = useTuned ? null : Number($("slider").value);
  $("slider-value").textContent = useTuned ? "" : `≥ ${state.threshold.toFixed(2)}`;
  refresh();
}

function exportDecisions() {
  const file = new Blob([decisionsAsTable()], { type: "text/csv" });
  const name = document.querySelector("h1 span").textContent;
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: `${name}-decisions.csv` }).click();
}

function moveView(shift, zoom) {
  const { recording, start, stop } = state.view;
  showView(viewAround(recording, (start + stop) / 2 + shift * (stop - start), (stop - start) * zoom));
}

const ACTIONS = {
  play: () => (playing ? stopPlaying() : playSelected()),
  accept: () => decide(data.classes[rows.label[state.selected]]),
  reject: () => decide(""),
  relabel: askForLabel,
  undo,
  export: exportDecisions,
};
const KEYS = {
  " ": ACTIONS.play,
  a: ACTIONS.accept,
  r: ACTIONS.reject,
  l: ACTIONS.relabel,
  u: ACTIONS.undo,
  arrowdown: () => step(1),
  arrowup: () => step(-1),
  arrowleft: () => moveView(-0.5, 1),
  arrowright: () => moveView(0.5, 1),
  "+": () => moveView(0, 0.5),
  "=": () => moveView(0, 0.5),
  "-": () => moveView(0, 2),
};

function onKey(event) {
  const key = event.key?.toLowerCase();
  if (event.target === $("new-label")) return key === "escape" && event.target.blur();
  const isForSlider = event.target === $("slider") && ["arrowleft", "arrowright"].includes(key);
  if (!Object.hasOwn(KEYS, key) || isForSlider || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  // A key that is held down must not decide boxes that nobody has heard.
  if (!event.repeat || key.startsWith("arrow")) KEYS[key]();
}

function listen() {
  // A button that kept the focus would be pressed again by the space bar.
  for (const [id, action] of Object.entries(ACTIONS)) $(id).onclick = () => ($(id).blur(), action());
  addEventListener("keydown", onKey);
  addEventListener("resize", () => (refresh(), showView({ ...state.view })));
  addEventListener("storage", () => (loadDecisions(), refresh()));
  $("list").onscroll = drawList;
  $("show").onchange = $("order").onchange = (event) => (event.target.blur(), restartList());
  $("speed").onchange = (event) => ((event.target.dataset.chosen = "yes"), event.target.blur());
  $("slider").oninput = () => (($("tuned").checked = false), setThreshold());
  $("tuned").onchange = setThreshold;
  $("folder").onchange = (event) => (openFolder(event.target.files), showView({ ...state.view }));
  $("new-label").onblur = () => ($("relabel-form").hidden = true);
  $("relabel-form").onsubmit = (event) => {
    event.preventDefault();
    const label = $("new-label").value.trim();
    $("new-label").blur();
    if (label) decide(label);
  };
  $("view").onclick = ({ offsetX, offsetY }) => {
    if (offsetX < LAYOUT.left) return;
    const row = rowAt(offsetX, offsetY);
    if (row === null) play({ ...state.view, start: Math.min(timeAt(offsetX), state.view.stop - 0.01) });
    else select(row, true, state.view);
  };
  $("strip").onclick = ({ offsetX }) => {
    const { recording, start, stop } = state.view;
    const share = (offsetX - LAYOUT.left) / ($("strip").clientWidth - LAYOUT.left);
    showView(viewAround(recording, share * data.durations[recording], stop - start));
  };
  $("timeline").onmousemove = ({ offsetX }) => {
    const { recording, time } = timelineAt(offsetX);
    $("timeline-place").textContent = `${data.names[recording]} at ${clock(time, 0)}`;
  };
  $("timeline").onmouseleave = () => ($("timeline-place").textContent = "");
  $("timeline").onclick = ({ offsetX }) => {
    const { place, recording, time } = timelineAt(offsetX);
    const distance = (row) => Math.abs(placeOf(row) - place);
    const nearest = listed.reduce((best, row) => (best === null || distance(row) < distance(best) ? row : best), null);
    if (nearest !== null && distance(nearest) < totalSeconds / 100) select(nearest);
    else showView(viewAround(recording, time, 2 * data.margin));
  };
}

function start() {
  const confidences = bestFirst.filter((row) => !isTruth(row));
  const [lowest, highest] = [confidences.at(-1), confidences[0]].map(confidenceOf);
  Object.assign($("slider"), { min: Math.min(0, Math.floor(lowest)), max: Math.max(1, Math.ceil(highest)) });
  $("slider").value = data.areCandidates ? 0.5 : $("slider").min;
  $("threshold").hidden = !rows.confidence;
  $("tuned-label").hidden = !data.areCandidates;
  $("tuned").checked = data.areCandidates;
  if (!rows.confidence) $("order").value = "time";
  loadDecisions();
  listen();
  state.view = viewAround(0, 0, 3 * data.margin);
  setThreshold();
  const first = listed.find((row) => !decisions.has(row)) ?? listed[0];
  if (first === undefined) showView(state.view);
  else select(first);
}

start();
