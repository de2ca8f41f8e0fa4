// The spectrogram of the view, its axes, and a notice over any part that there is no audio for.

import { $, element, percent, styled } from "./dom.js";
import { soundOf, whereMissing } from "./media.js";
import { outside, rounded } from "./numbers.js";
import { speedFor } from "./player.js";
import { decibelsOf, heightOf, hertzAt, imageOf } from "./spectrogram.js";
import { announce, state } from "./state.js";
import { clockAt, hasClock, timeOfClock, timeText } from "./times.js";
import { lengthOf, shareOf } from "./view.js";

const TICK_PIXELS = 110;
const TIME_STEPS = [0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60];

let rate = null; // of the latest sound
let levels = { of: null, decibels: null, contrast: null };

/** The frequencies in view. A range that this recording does not reach gives way to all that it has. */
export function band() {
  const nyquist = (rate ?? 16_000) / 2;
  const high = Math.min(state.highHz ?? nyquist, nyquist);
  return state.lowHz < high ? { low: state.lowHz, high } : { low: 0, high: nyquist };
}

/** Places an element over a stretch of the view. */
export function across(made, { onset, offset }) {
  const [left, right] = [Math.max(shareOf(onset), 0), Math.min(shareOf(offset), 1)];
  return styled(made, { left: percent(left), width: percent(right - left) });
}

export function drawPicture() {
  const { clientWidth: width, clientHeight: height } = $("picture");
  const wanted = JSON.stringify([state.view, state.lowHz, state.highHz, width, height]);
  if (levels.of !== wanted) {
    levels = { of: wanted, decibels: null, contrast: null };
    Object.assign($("view"), { width, height }).removeAttribute("data-rate");
    $("missing").replaceChildren();
    load(levels, width, height);
  }
  if (levels.decibels && levels.contrast !== state.contrast) {
    $("view")
      .getContext("2d")
      .putImageData(imageOf(levels.decibels, width, state.contrast), 0, 0);
    levels.contrast = state.contrast;
  }
  $("speed").value = speedFor(rate);
  drawTimeAxis(width);
  drawFrequencyAxis();
}

async function load(wanted, width, height) {
  const { view } = state;
  const sound = await soundOf(view).catch((error) => ({ samples: [], covered: [], fault: error.message }));
  await new Promise((resolve) => setTimeout(resolve)); // the sound starts first
  if (levels !== wanted) return;
  if (sound.samples.length) {
    rate = sound.rate;
    levels.decibels = decibelsOf(sound, lengthOf(view) * rate, band(), width, height);
  }
  const gaps = outside({ onset: view.start, offset: view.stop }, sound.covered);
  $("missing").replaceChildren(...gaps.map((gap) => across(element("p", "", sound.fault ?? whereMissing), gap)));
  $("view").dataset.rate = sound.samples.length ? rate : "";
  announce("view");
}

function drawTimeAxis(width) {
  const { recording, start, stop } = state.view;
  // Ticks fall on round times of the clock where there is one.
  const [from, to] = hasClock(recording) ? [start, stop].map((time) => clockAt(recording, time)) : [start, stop];
  const step = TIME_STEPS.find((seconds) => seconds >= ((to - from) * TICK_PIXELS) / width) ?? TIME_STEPS.at(-1);
  const ticks = [];
  for (let tick = Math.ceil(from / step); tick * step <= to; tick++) {
    const time = hasClock(recording) ? timeOfClock(recording, tick * step) : tick * step;
    const text = timeText(recording, time, Math.max(0, -Math.floor(Math.log10(step))));
    if (shareOf(time) < 0.97) ticks.push(styled(element("span", "", text), { left: percent(shareOf(time)) }));
  }
  $("time-axis").replaceChildren(...ticks);
}

function drawFrequencyAxis() {
  const ticks = (rate ? [1, 0.8, 0.6, 0.4, 0.2] : []).map((height) => {
    const exact = hertzAt(height, band());
    const unit = 10 ** Math.floor(Math.log10(hertzAt(height + 0.14, band()) - exact));
    const hertz = (height === 1 ? Math.floor : Math.round)(exact / unit) * unit;
    return styled(element("span", "", `${rounded(hertz / 1000, 3)} kHz`), {
      top: percent(1 - heightOf(hertz, band())),
    });
  });
  $("frequency-axis").replaceChildren(...ticks);
}
