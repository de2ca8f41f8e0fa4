// Making elements. Text only ever enters the page as text nodes, so a label cannot become markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function styled(made, properties) {
  for (const [name, value] of Object.entries(properties)) made.style.setProperty(name, value);
  return made;
}

export const percent = (share) => `${100 * share}%`;

/** A canvas's context, cleared and sharp on any screen, with its size in CSS pixels. */
export function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const pixels = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) [canvas.width, canvas.height] = pixels;
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  return { context, width, height };
}

/** How far across and down an element the pointer is, each from 0 to 1. */
export function pointerIn(target, { clientX, clientY }) {
  const { left, top, width, height } = target.getBoundingClientRect();
  const within = (share) => Math.max(0, Math.min(share, 1));
  return { x: within((clientX - left) / width), y: within((clientY - top) / height) };
}

export const grouped = (count) => count.toLocaleString("en");
export const counted = (count, noun, plural = `${noun}s`) => `${grouped(count)} ${count === 1 ? noun : plural}`;
