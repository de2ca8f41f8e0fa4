// Messages and questions.

import { $, element } from "./dom.js";

const shown = new Map();

/** Shows the one notice of a cause, or with null removes it. One with `actions` stays until a button is pressed. */
export function notify(cause, text, actions = null) {
  if (shown.get(cause)?.firstChild.data === text && !actions) return;
  shown.get(cause)?.remove();
  shown.delete(cause);
  if (text === null) return;
  const buttons = Object.entries(actions ? { ...actions, Dismiss() {} } : {}).map(([title, action]) => {
    const button = element("button", "", title);
    button.onclick = () => {
      notify(cause, null);
      action();
    };
    return button;
  });
  shown.set(cause, element("p", cause, text, ...buttons));
  $("notices").append(shown.get(cause));
}

/** An answer to what the user just did, which goes with the next thing that they do. */
export const tell = (text) => notify("answer", text);

/** Gives the key of the choice that was made, or "" for none. */
export function ask(question, choices) {
  const buttons = Object.entries({ ...choices, "": "Cancel" }).map(([value, title]) =>
    Object.assign(element("button", "", title), { value }),
  );
  $("question-text").textContent = question;
  $("choices").replaceChildren(...buttons);
  Object.assign($("question"), { returnValue: "" }).showModal();
  return new Promise((resolve) => {
    $("question").onclose = () => resolve($("question").returnValue);
  });
}
