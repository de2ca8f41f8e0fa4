// The sound and the scores that a single file carries.

import { bytesOf, data } from "./data.js";
import { $ } from "./dom.js";
import { remembering } from "./remembering.js";

const decoded = remembering(24, async (index) => {
  const context = new OfflineAudioContext(1, 1, data.storedRate);
  const buffer = await context.decodeAudioData(bytesOf($(`sound-${index}`).textContent).buffer).catch(() => {
    throw new Error("This browser cannot decode the page's audio (Ogg Vorbis).");
  });
  return buffer.getChannelData(0);
});

export const carriedMedia = {
  async sound({ recording, start, stop }) {
    const near = [...data.excerpts.entries()].filter(
      ([, excerpt]) => excerpt.recording === recording && excerpt.stop > start && excerpt.start < stop,
    );
    const rate = near[0]?.[1].rate ?? data.storedRate;
    const samples = new Float32Array(near.length ? Math.ceil((stop - start) * rate) : 0);
    for (const [index, excerpt] of near) {
      const [part, shift] = [await decoded(index), Math.round((excerpt.start - start) * rate)];
      const end = Math.min(shift + part.length, samples.length);
      for (let at = Math.max(shift, 0); at < end; at++) samples[at] = part[at - shift] * excerpt.gain;
    }
    return { samples, rate, covered: near.map(([, excerpt]) => ({ onset: excerpt.start, offset: excerpt.stop })) };
  },
  curves: async ({ recording }) => data.curves.filter((curve) => curve.recording === recording),
  whereMissing: "This file does not carry this audio. The command “earmark review” plays all of it.",
};
