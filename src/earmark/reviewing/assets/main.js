// Starts the page, and says what is drawn after each kind of change.

import { drawClassTable } from "./class_table.js";
import { listenToCommands } from "./commands.js";
import { drawControls, listenToControls } from "./controls.js";
import { $ } from "./dom.js";
import { drawLanes } from "./lanes.js";
import { openLedger } from "./ledger.js";
import { drawList, listenToList } from "./list.js";
import { firstToDecide, relist } from "./listing.js";
import { drawOverlay } from "./overlay.js";
import { drawPicture } from "./picture.js";
import { listenToPointer } from "./pointer.js";
import { announce, isResumed, on } from "./state.js";
import { drawStrip, drawTimeline, listenToOverviews } from "./timeline.js";
import { dropHiddenSelection, goTo, select } from "./view.js";

await openLedger();
for (const listen of [listenToControls, listenToCommands, listenToPointer, listenToList, listenToOverviews]) listen();

relist();
if (!isResumed) {
  const first = firstToDecide();
  if (first === undefined) goTo(0, 0);
  else select(first);
}

for (const draw of [relist, drawClassTable, drawTimeline]) on("boxes", draw);
for (const draw of [dropHiddenSelection, drawLanes, drawPicture, drawOverlay, drawStrip, drawList, drawControls])
  on("view", draw);
announce("boxes");
addEventListener("resize", () => announce("boxes"));
$("stage").focus();
