// Playing part of the view.

import { $, percent } from "./dom.js";
import { soundOf, whereMissing } from "./media.js";
import { tell } from "./notices.js";
import { clamp } from "./numbers.js";
import { state } from "./state.js";

const LOUDNESS = 0.2; // the RMS of the loudest moment
const MOMENT = 0.05;
const ULTRASONIC_RATE = 96_000;

let speakers = null;
let playing = null; // {recording, source, rate, speed, time, since}: it was at `time` when the speakers' clock read `since`
let latest = null;

export const isPlaying = () => playing !== null;

/** A tenth of the speed brings bats into earshot. */
export const speedFor = (rate) => state.speed ?? (rate > ULTRASONIC_RATE ? 0.1 : 1);

export function stopPlaying() {
  playing?.source.stop();
  [playing, latest] = [null, null];
}

export async function play(from, to) {
  stopPlaying();
  const { view } = state;
  const [start, stop] = [Math.max(from, view.start), Math.min(to, view.stop)];
  const attempt = Symbol();
  latest = attempt;
  speakers ??= new AudioContext();
  speakers.resume();
  const sound = await soundOf(view).catch(() => null); // the picture says why
  if (latest !== attempt || !sound) return;
  const { rate } = sound;
  const samples = sound.samples.subarray((start - view.start) * rate, (stop - view.start) * rate);
  if (!samples.length || !sound.covered.some(({ onset, offset }) => onset < stop && offset > start)) {
    return tell(whereMissing);
  }
  // Browsers take only some rates. The speed makes up for the difference.
  const buffer = new AudioBuffer({ length: samples.length, sampleRate: clamp(rate, 8000, 96_000) });
  buffer.copyToChannel(levelled(samples, rate), 0);
  const source = new AudioBufferSourceNode(speakers, { buffer });
  playing = { recording: view.recording, source, rate, speed: 0, time: start, since: speakers.currentTime };
  source.onended = () => playing?.source === source && stopPlaying();
  applySpeed();
  source.connect(speakers.destination);
  source.start();
  followPlayhead();
}

/** Field recordings are faint, and some have an offset. Each stretch is as loud as any other, short of clipping. */
function levelled(samples, rate) {
  const mean = samples.reduce((sum, sample) => sum + sample, 0) / samples.length;
  const centred = samples.map((sample) => sample - mean);
  const moment = Math.min(Math.ceil(MOMENT * rate), centred.length);
  let [energy, most, peak] = [0, 0, 0];
  centred.forEach((sample, at) => {
    energy += sample ** 2 - (at < moment ? 0 : centred[at - moment] ** 2);
    most = Math.max(most, energy);
    peak = Math.max(peak, Math.abs(sample));
  });
  const gain = Math.min(LOUDNESS / Math.sqrt(most / moment), 0.95 / peak, 3000);
  return centred.map((sample) => sample * gain);
}

const timeNow = () => playing.time + (speakers.currentTime - playing.since) * playing.speed;

export function applySpeed() {
  if (!playing) return;
  Object.assign(playing, { time: timeNow(), since: speakers.currentTime, speed: speedFor(playing.rate) });
  playing.source.playbackRate.value = (playing.speed * playing.rate) / playing.source.buffer.sampleRate;
}

let frame = 0;

function followPlayhead() {
  const { recording, start, stop } = state.view;
  const share = playing?.recording === recording ? (timeNow() - start) / (stop - start) : -1;
  $("play").firstChild.textContent = playing ? "Stop " : "Play ";
  $("playhead").hidden = share < 0 || share > 1;
  $("playhead").style.left = percent(share);
  cancelAnimationFrame(frame);
  if (playing) frame = requestAnimationFrame(followPlayhead);
}
