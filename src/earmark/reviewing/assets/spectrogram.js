// Samples to a picture. Rows follow the square root of frequency, which gives low sounds room.

import { clamp } from "./numbers.js";

const SILENCE_DB = -139; // and missing audio, which must not pass for the background noise
const HEAT = [
  [4, 3, 18],
  [60, 15, 112],
  [140, 41, 129],
  [222, 73, 104],
  [254, 159, 109],
  [252, 253, 191],
];
const PALETTE = Array.from({ length: 256 }, (_, level) => {
  const place = (level / 256) * (HEAT.length - 1);
  const [from, to] = HEAT.slice(Math.floor(place));
  return [...from.map((value, channel) => value + (to[channel] - value) * (place % 1)), 255];
});

/** A function that fills `power` with the spectrum of `frame`, by the radix-2 fast Fourier transform. */
function fourier(size) {
  const cosines = Float32Array.from({ length: size / 2 }, (_, k) => Math.cos((2 * Math.PI * k) / size));
  const sines = Float32Array.from({ length: size / 2 }, (_, k) => -Math.sin((2 * Math.PI * k) / size));
  const reversed = new Uint32Array(size);
  for (let k = 1; k < size; k++) reversed[k] = (reversed[k >> 1] >> 1) | (k & 1 ? size >> 1 : 0);
  const [real, imaginary] = [new Float32Array(size), new Float32Array(size)];

  return (frame, power) => {
    for (let k = 0; k < size; k++) real[reversed[k]] = frame[k];
    imaginary.fill(0);
    for (let half = 1; half < size; half *= 2) {
      for (let k = 0; k < half; k++) {
        const cosine = cosines[(k * size) / half / 2];
        const sine = sines[(k * size) / half / 2];
        for (let a = k, b = k + half; a < size; a += 2 * half, b += 2 * half) {
          const x = real[b] * cosine - imaginary[b] * sine;
          const y = real[b] * sine + imaginary[b] * cosine;
          real[b] = real[a] - x;
          imaginary[b] = imaginary[a] - y;
          real[a] += x;
          imaginary[a] += y;
        }
      }
    }
    for (let k = 0; k <= size / 2; k++) power[k] = real[k] ** 2 + imaginary[k] ** 2;
  };
}

/** How far up the picture a frequency is, and back. `band` has the `low` and `high` hertz in view. */
export const heightOf = (hertz, { low, high }) => Math.sqrt(clamp((hertz - low) / (high - low), 0, 1));
export const hertzAt = (height, { low, high }) => low + height ** 2 * (high - low);

/** Zooming in on time shortens the window, and zooming in on frequency lengthens it. */
function windowFor(samplesPerPixel, shareOfRate) {
  return 2 ** clamp(Math.round(Math.log2((900 * samplesPerPixel) / shareOfRate) / 2), 8, 12);
}

/** The level of each pixel, for a view of `length` samples of which the sound may have fewer. */
export function decibelsOf({ samples, rate }, length, band, width, height) {
  const size = windowFor(length / width, (band.high - band.low) / rate);
  const taper = Float32Array.from({ length: size }, (_, k) => Math.sin((Math.PI * k) / size) ** 2);
  const bins = Uint32Array.from({ length: height + 1 }, (_, y) =>
    Math.round((hertzAt(y / height, band) / rate) * size),
  );
  const [transform, frame, power] = [fourier(size), new Float32Array(size), new Float32Array(size / 2 + 1)];
  const strongest = new Float32Array(width * height);
  // A pixel shows the strongest of the frames and bins that it covers, so that a click or a whistle is never skipped.
  const frames = width * Math.min(Math.ceil(length / width / size), 8);
  for (let index = 0; index < frames; index++) {
    const first = Math.round(((index + 0.5) / frames) * length) - size / 2;
    for (let k = 0; k < size; k++)
      frame[k] = first + k >= 0 && first + k < samples.length ? samples[first + k] * taper[k] : 0;
    transform(frame, power);
    for (let y = 0; y < height; y++) {
      const pixel = (height - 1 - y) * width + Math.floor((index * width) / frames);
      for (let bin = bins[y]; bin === bins[y] || bin < bins[y + 1]; bin++)
        strongest[pixel] = Math.max(strongest[pixel], power[bin]);
    }
  }
  return strongest.map((value) => 10 * Math.log10(value));
}

/** The colours run from the background noise to the loudest pixels. A `contrast` above 50 darkens more than that. */
export function imageOf(decibels, width, contrast) {
  const sample = decibels.filter((level, index) => index % 37 === 0 && level > SILENCE_DB).sort();
  const [noise, loudest] = [0.15, 0.999].map((share) => sample[Math.floor(sample.length * share)] ?? 0);
  const range = clamp(loudest - noise, 30, 65) * 2 ** (1 - contrast / 50);
  const floor = Math.max(loudest - range, -130);
  const image = new ImageData(width, decibels.length / width);
  const colours = new Uint32Array(Uint8ClampedArray.from(PALETTE.flat()).buffer);
  const pixels = new Uint32Array(image.data.buffer);
  for (let at = 0; at < pixels.length; at++) {
    pixels[at] = colours[clamp(Math.round(((decibels[at] - floor) / range) * 255), 0, 255)];
  }
  return image;
}
