// Sound and scores for a view, from wherever this page gets them.

import { bytesOf, isServed } from "./data.js";
import { carriedMedia } from "./excerpts.js";
import { remembering } from "./remembering.js";
import { servedMedia } from "./server.js";

const media = isServed ? servedMedia : carriedMedia;
export const { whereMissing } = media;

/** `{samples, rate, covered}`, where `covered` lists the stretches that there is audio for. */
export const soundOf = remembering(4, media.sound);

/** The parts of the curves that are in view, as `{name, start, step, values}`, with those of `classes` among them. */
export async function curvesOf(view, classes) {
  return (await media.curves(view, classes)).flatMap((curve) => {
    curve.bytes ??= bytesOf(curve.values);
    const frames = curve.bytes.length / curve.classes.length;
    const frameAt = (time) => Math.max(0, Math.min(frames, (time - curve.start) / curve.step));
    const [first, last] = [Math.floor(frameAt(view.start)), Math.ceil(frameAt(view.stop))];
    return (first < last ? curve.classes : []).map((name, index) => {
      const values = curve.bytes.subarray(index * frames + first, index * frames + last);
      return { name, start: curve.start + first * curve.step, step: curve.step, values };
    });
  });
}
