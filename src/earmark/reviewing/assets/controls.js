// The fields and menus: what they show of the state, and what changing them does.

import { boxOf } from "./boxes.js";
import { data, KIND } from "./data.js";
import { $, element } from "./dom.js";
import { applyTypedLabel, draft, reshape } from "./edits.js";
import { canReplay } from "./ledger.js";
import { passes, positionOf } from "./listing.js";
import { tell } from "./notices.js";
import { rounded } from "./numbers.js";
import { band } from "./picture.js";
import { applySpeed } from "./player.js";
import { drawPrecisionTable } from "./precision_table.js";
import { RANGE } from "./sample.js";
import { state, update } from "./state.js";
import { isReviewed, wholeRecording } from "./stretches.js";
import { dateText, placeNamed, timeText } from "./times.js";
import { importDecisions } from "./transfer.js";
import { goTo } from "./view.js";
import { confidenceText, statusText } from "./wording.js";

const EDGES = ["onset", "offset", "low", "high"];
const FOR_A_BOX = ["reject", "doubt", "split", "merge", "delete", ...EDGES];

export function drawControls() {
  const { recording, start } = state.view;
  $("recording").textContent = `${data.names[recording]} ${dateText(recording, start)}`.trim();
  $("threshold-value").textContent = state.threshold === null ? "" : `≥ ${state.threshold.toFixed(2)}`;
  $("label").placeholder = state.newLabel ?? "Label";
  $("high-hz").placeholder = rounded(band().high / 1000, 3);
  for (const direction of ["undo", "redo"]) $(direction).disabled = !canReplay(direction);
  $("mark-view").ariaPressed = isReviewed(state.view);
  $("mark-recording").ariaPressed = isReviewed(wholeRecording());
  $("marked-for").textContent = state.className === null ? "Reviewed" : `Reviewed for ${state.className}`;
  drawSelection(boxOf(state.selected));
}

let described = null;

function drawSelection(box) {
  const isEditable = box !== undefined && box.kind !== KIND.truth;
  for (const id of FOR_A_BOX) $(id).disabled = !isEditable;
  $("accept").disabled = !isEditable && !draft;
  for (const edge of EDGES) {
    const isBeingTyped = document.activeElement === $(edge) && described === box?.id;
    if (!isBeingTyped) $(edge).value = box?.[edge] == null ? "" : rounded(box[edge], 4);
  }
  described = box?.id;
  if (!box) return $("selection").replaceChildren(element("span", "quiet", "Drag on the picture to draw a box."));
  const verdict = ["", "matches the truth", "false alarm", passes(box.id) ? "true event, found" : "true event, missed"];
  const status = statusText(box);
  const facts = [timeText(box.recording, box.onset, 2), confidenceText(box), verdict[box.kind]].filter(Boolean);
  const decision = { open: "", relabelled: `was ${box.proposal?.label}` }[status] ?? status;
  $("selection").replaceChildren(element("b", "", box.label), ` ${facts.join(" · ")} `, element("b", status, decision));
}

/** The view stays. The list goes on from the selected box if it has that, but a sample is decided from its top. */
function relistWith(changes) {
  update("boxes", changes);
  if (state.order !== "sample" && state.selected !== null && positionOf(state.selected) >= 0) return;
  $("list").scrollTop = 0;
  update("view", { selected: null, cursor: null });
}

function setThreshold() {
  update("boxes", { threshold: $("tuned").checked ? null : $("slider").valueAsNumber });
}

function setBand() {
  const [lowHz, highHz] = [$("low-hz").valueAsNumber * 1000 || 0, $("high-hz").valueAsNumber * 1000 || null];
  if (lowHz < 0 || lowHz >= (highHz ?? Infinity)) tell("The lowest frequency must lie between 0 and the highest.");
  else update("view", { lowHz, highHz });
}

/** A box has both frequencies or neither. */
function setEdge(edge) {
  const [box, value] = [boxOf(state.selected), $(edge).valueAsNumber];
  if (edge === "onset" || edge === "offset") return reshape({ [edge]: value });
  if (Number.isNaN(value)) return reshape({ low: null, high: null });
  reshape({ low: box.low ?? band().low, high: box.high ?? band().high, [edge]: value });
}

function goToTyped() {
  const text = $("place").value.trim();
  const place = text ? placeNamed(text, state.view.recording) : state.view;
  if (!place) return tell(`Nothing was recorded at “${text}”, and no recording has that in its name.`);
  if (text) goTo(place.recording, place.time);
  $("place").value = "";
  $("stage").focus();
}

export function listenToControls() {
  Object.assign($("slider"), RANGE).value = state.threshold ?? (data.areCandidates ? 0.5 : RANGE.min);
  $("tuned").checked = data.areCandidates && state.threshold === null;
  for (const name of ["show", "order", "contrast"]) $(name).value = state[name];
  [$("low-hz").value, $("high-hz").value] = [state.lowHz, state.highHz].map((hertz) => hertz / 1000 || "");

  for (const name of ["show", "order"]) $(name).onchange = () => relistWith({ [name]: $(name).value });
  $("class-rows").onchange = ({ target }) => {
    const className = data.classes[target.value] ?? null;
    relistWith({ className, newLabel: className ?? state.newLabel });
  };
  $("tuned").onchange = setThreshold;
  $("slider").oninput = () => {
    $("tuned").checked = false;
    setThreshold();
  };
  $("speed").onchange = () => {
    update("view", { speed: Number($("speed").value) });
    applySpeed();
  };
  $("contrast").oninput = () => update("view", { contrast: $("contrast").valueAsNumber });
  for (const id of ["low-hz", "high-hz"]) $(id).onchange = setBand;
  for (const edge of EDGES) $(edge).onchange = () => setEdge(edge);
  $("wanted").oninput = drawPrecisionTable;
  $("file").onchange = async () => {
    if ($("file").files.length) await importDecisions($("file").files[0]);
    $("file").value = "";
  };
  for (const [id, action] of Object.entries({ "label-form": applyTypedLabel, "place-form": goToTyped })) {
    $(id).onsubmit = (event) => {
      event.preventDefault();
      action();
    };
  }
}
