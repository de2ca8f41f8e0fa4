// Choosing a label.

import { data } from "./data.js";
import { $ } from "./dom.js";
import { ask } from "./notices.js";
import { asTyped } from "./table.js";

const folded = (name) => name.toLowerCase().replace(/[\s_-]+/g, " ");

export const hasTypedLabel = () => asTyped($("label").value) !== "";

/** Empties the field, and gives its label or the known class that the user meant by it; or null if they cancel. */
export async function takeTypedLabel() {
  const typed = asTyped($("label").value);
  const known = data.classes.includes(typed) ? null : data.classes.find((name) => folded(name) === folded(typed));
  const choices = { known: `Use “${known}”`, typed: `Make a new class “${typed}”` };
  const choice = known ? await ask(`There is a class “${known}” already.`, choices) : "typed";
  if (!choice) return null;
  $("label").value = "";
  $("stage").focus();
  return { known, typed }[choice];
}
