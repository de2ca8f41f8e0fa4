// Times as text, and text as places. A recorder's clock has no time zone, so its times are handled as UTC.

import { data } from "./data.js";
import { rounded } from "./numbers.js";

const DAY = 86_400;
export const hasClock = (recording) => data.starts[recording] !== null;
export const clockAt = (recording, time) => data.starts[recording] + time / data.expansions[recording];
export const timeOfClock = (recording, clock) => (clock - data.starts[recording]) * data.expansions[recording];
const isoOf = (clock) => new Date(Math.round(clock * 1000)).toISOString();

export function offsetText(seconds, decimals = 1) {
  const whole = rounded(seconds, decimals);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const rest = (whole % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

/** By the clock where the recording tells it, and otherwise from the recording's start. */
export function timeText(recording, time, decimals = 0) {
  if (!hasClock(recording)) return offsetText(time, decimals);
  return isoOf(clockAt(recording, time)).slice(11, decimals ? 20 + decimals : 19);
}

export const dateText = (recording, time) => (hasClock(recording) ? isoOf(clockAt(recording, time)).slice(0, 10) : "");
export const momentText = (recording, time) => `${dateText(recording, time)} ${timeText(recording, time)}`.trim();

export function spoken(seconds) {
  if (seconds >= 5400) return `${rounded(seconds / 3600, 1).toLocaleString("en")} hours`;
  return seconds >= 90 ? `${(seconds / 60).toFixed(1)} minutes` : `${seconds.toPrecision(2)} seconds`;
}

/**
 * The `{recording, time}` that a text names, or undefined: a clock time with or without its date, a time within the
 * present recording (after a plus where it could be a clock time), or part of a recording's name.
 */
export function placeNamed(text, present) {
  const fromPresent = data.names.map((_, step) => (present + step) % data.names.length);
  const secondsOf = (digits) => digits.split(":").reduce((sum, part) => 60 * sum + Number(part), 0);
  const [, date, minute, second] = text.match(/^(\d{4}-\d\d-\d\d)?[ T]*(?:(\d\d?:\d\d)(?::(\d\d(?:\.\d+)?))?)?$/) ?? [];
  if (date || (minute && hasClock(present))) {
    const ofDay = minute ? 60 * secondsOf(minute) + Number(second ?? 0) : 0;
    return atClock(fromPresent.filter(hasClock), date, ofDay, second ? 0 : minute ? 60 : DAY);
  }
  const time = /^\+?\d+(:\d\d){0,2}(\.\d+)?$/.test(text) ? secondsOf(text) : Infinity;
  if (time <= data.durations[present]) return { recording: present, time };
  const others = [...fromPresent.slice(1), present];
  const recording = others.find((index) => data.names[index].toLowerCase().includes(text.toLowerCase()));
  return recording === undefined ? undefined : { recording, time: 0 };
}

/** The first of the recordings that covers the time, or starts within `leeway` seconds after it. */
function atClock(recordings, date, ofDay, leeway) {
  for (const recording of recordings) {
    const nextSuchTime = Math.ceil((data.starts[recording] - leeway - ofDay) / DAY) * DAY + ofDay;
    const clock = date ? Date.parse(date) / 1000 + ofDay : nextSuchTime;
    const time = timeOfClock(recording, clock);
    const isCovered = (time >= 0 || clock + leeway > data.starts[recording]) && time < data.durations[recording];
    if (isCovered) return { recording, time: Math.max(time, 0) };
  }
}
