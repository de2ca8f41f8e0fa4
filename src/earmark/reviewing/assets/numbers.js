// Arithmetic on numbers and on stretches of time, which are `{onset, offset}`.

export const clamp = (value, lowest, highest) => Math.max(lowest, Math.min(value, highest));
export const rounded = (value, decimals) => Number(value.toFixed(decimals));
export const middleOf = ({ onset, offset }) => (onset + offset) / 2;
export const holds = ({ onset, offset }, time) => onset < time && time < offset;

/** The first position from `low` to `high` at which `isPast` holds, given that it then holds for all later ones. */
export function firstWhere(low, high, isPast) {
  let [from, to] = [low, high];
  while (from < to) {
    const middle = (from + to) >>> 1;
    if (isPast(middle)) to = middle;
    else from = middle + 1;
  }
  return from;
}

/** What is left of a stretch without the others. */
export function outside({ onset, offset }, others) {
  const left = [];
  let reached = onset;
  for (const other of [...others.toSorted((a, b) => a.onset - b.onset), { onset: offset, offset }]) {
    const end = Math.min(other.onset, offset);
    if (end - reached > 1e-3) left.push({ onset: reached, offset: end });
    reached = Math.max(reached, other.offset);
  }
  return left;
}
