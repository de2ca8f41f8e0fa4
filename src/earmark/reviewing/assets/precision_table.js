// Each class's precision, as the random sample gives it.

import { data } from "./data.js";
import { $, element } from "./dom.js";
import { passes } from "./listing.js";
import { precisionOf, thresholdFor } from "./sample.js";

const withInterval = ({ value, low, high }) => `${value.toFixed(2)} (${low.toFixed(2)} to ${high.toFixed(2)})`;

export function drawPrecisionTable() {
  const rows = data.classes.flatMap((name, label) => {
    const whole = precisionOf(label, () => true);
    if (!whole.judged) return [];
    const [present, reached] = [precisionOf(label, passes), thresholdFor(label, $("wanted").valueAsNumber)];
    const lacking = whole.value === undefined ? "too few decisions" : "none";
    const cells = [
      name,
      whole.judged,
      present.value === undefined ? lacking : withInterval(present),
      reached ? reached.threshold.toFixed(2) : lacking,
      reached ? withInterval(reached) : "",
    ];
    return [element("tr", "", ...cells.map((cell) => element("td", "", cell)))];
  });
  $("precision-rows").replaceChildren(...rows);
  $("no-sample").hidden = rows.length > 0;
}
