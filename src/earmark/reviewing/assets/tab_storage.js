// What one tab keeps through a reload. It is a convenience, so a browser that refuses it costs nothing else.

import { data } from "./data.js";

const keyFor = (name) => `earmark:${data.id}:${name}`;

export function recall(name) {
  try {
    return JSON.parse(sessionStorage.getItem(keyFor(name)));
  } catch {
    return null;
  }
}

/** Whether there was room. */
export function remember(name, value) {
  try {
    sessionStorage.setItem(keyFor(name), JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
