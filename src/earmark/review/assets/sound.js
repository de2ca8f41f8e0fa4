// Samples for any stretch of a recording, from the page's excerpts or from a folder that the user opens; and playing.

const LONGEST_DECODED = 1800; // seconds; a compressed file can only be decoded whole
const excerptsOf = groupByRecording(data.excerpts.keys(), (index) => data.excerpts[index].recording);
const openedFiles = new Map();
const decoded = new Map();

function remembered(key, make, most = 24) {
  if (!decoded.has(key)) {
    if (decoded.size >= most) decoded.delete(decoded.keys().next().value);
    decoded.set(key, make());
  }
  return decoded.get(key);
}

async function decodeMono(bytes, rate) {
  const buffer = await new OfflineAudioContext(1, 1, rate).decodeAudioData(bytes);
  const mono = new Float32Array(buffer.length);
  for (let channel = 0; channel < buffer.numberOfChannels; channel++) {
    buffer.getChannelData(channel).forEach((sample, index) => (mono[index] += sample / buffer.numberOfChannels));
  }
  return mono;
}

const bytesOf = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

/** `{samples, rate, covered}` for a stretch, where `covered` is the share of it that there is audio for; or null. */
async function soundOf({ recording, start, stop }) {
  if (openedFiles.has(recording)) {
    const sound = await fileSound(recording, start, stop).catch(() => null);
    if (sound) return sound;
    notify(`${data.names[recording]} is too long or of the wrong kind for a browser to draw. WAV files of any length work.`);
  }
  const near = excerptsOf[recording].filter((index) => data.excerpts[index].stop > start && data.excerpts[index].start < stop);
  if (!near.length) return null;
  const { rate } = data.excerpts[near[0]];
  const samples = new Float32Array(Math.ceil((stop - start) * rate));
  let filled = 0;
  for (const index of near) {
    const { gain, start: from } = data.excerpts[index];
    const part = await remembered(index, () => decodeMono(bytesOf($(`sound-${index}`).textContent).buffer, data.storedRate));
    const shift = Math.round((from - start) * rate);
    const end = Math.min(shift + part.length, samples.length);
    for (let at = Math.max(shift, 0); at < end; at++, filled++) samples[at] = part[at - shift] * gain;
  }
  return { samples, rate, covered: filled / samples.length };
}

async function fileSound(recording, start, stop) {
  const file = openedFiles.get(recording);
  const wav = await wavLayout(file);
  if (wav) {
    const place = (seconds) => Math.min(wav.first + Math.round(seconds * wav.rate) * wav.frameBytes, wav.last);
    return { samples: await decodeWav(wav, file.slice(place(start), place(stop))), rate: wav.rate, covered: 1 };
  }
  if (data.durations[recording] > LONGEST_DECODED) return null;
  const rate = 44100;
  const whole = await remembered(file, async () => decodeMono(await file.arrayBuffer(), rate), 1);
  return { samples: whole.slice(start * rate, stop * rate), rate, covered: 1 };
}

/** Where a WAV file's samples lie, so that hours need not be read to show seconds. Null for other files. */
async function wavLayout(file) {
  const read = async (at, size) => new DataView(await file.slice(at, at + size).arrayBuffer());
  const nameAt = (view, at) => String.fromCharCode(...new Uint8Array(view.buffer, at, 4));
  if (nameAt(await read(0, 12), 8) !== "WAVE") return null;
  for (let at = 12, format = null; at + 8 <= file.size; ) {
    const head = await read(at, 8);
    const size = head.getUint32(4, true);
    if (nameAt(head, 0) === "fmt ") format = await read(at, 8 + size);
    if (nameAt(head, 0) === "data") {
      const last = size === 0 || size === 0xffffffff ? file.size : Math.min(at + 8 + size, file.size);
      return { format, rate: format.getUint32(12, true), frameBytes: format.getUint16(20, true), first: at + 8, last };
    }
    at += 8 + size + (size % 2);
  }
  return null;
}

/** The browser decodes a slice as a WAV file of its own. At the stored rate, it resamples nothing. */
async function decodeWav({ format, frameBytes }, slice) {
  format.setUint32(12, data.storedRate, true);
  format.setUint32(16, data.storedRate * frameBytes, true);
  const size = (bytes) => Uint32Array.of(bytes);
  const parts = ["RIFF", size(12 + format.byteLength + slice.size), "WAVE", format, "data", size(slice.size), slice];
  return decodeMono(await new Blob(parts).arrayBuffer(), data.storedRate);
}

/** Pairs recordings with the files whose paths end like theirs, by the longest ending that only one file has. */
function openFolder(files) {
  const endingsOf = (path) => path.normalize().split("/").map((_, index, parts) => parts.slice(index).join("/"));
  const byEnding = new Map();
  for (const file of files) {
    for (const ending of endingsOf(file.webkitRelativePath)) byEnding.set(ending, byEnding.has(ending) ? null : file);
  }
  const claims = new Map();
  data.links.forEach((link, recording) => {
    const ending = endingsOf(decodeURIComponent(link ?? "")).find((candidate) => byEnding.has(candidate));
    const file = byEnding.get(ending);
    // Two sites' recorders use the same names. A file belongs to the recording that shares most of its path.
    if (!file || claims.get(file)?.length > ending.length) return;
    claims.set(file, { length: ending.length, recording: claims.get(file)?.length === ending.length ? null : recording });
  });
  for (const [file, { recording }] of claims) if (recording !== null) openedFiles.set(recording, file);
  notify(claims.size ? "" : "None of this page's recordings is in that folder.");
}

let speakers = null;
let playing = null; // {recording, stop, now(), halt()}
let playRequests = 0;

function stopPlaying() {
  playRequests++;
  playing?.halt();
  playing = null;
}

async function play(stretch) {
  stopPlaying();
  const request = playRequests;
  const sound = await soundOf(stretch);
  if (request !== playRequests) return;
  const speed = Number($("speed").value);
  playing = sound?.covered > 0.98 ? playSamples(sound, stretch, speed) : playLinked(stretch, speed);
  followPlayhead();
}

function playSamples({ samples, rate }, stretch, speed) {
  speakers ??= new AudioContext();
  // Field recordings are faint, so each is played at one level.
  const peak = samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0.005);
  const buffer = new AudioBuffer({ length: samples.length, sampleRate: Math.max(rate, 8000) });
  buffer.copyToChannel(samples.map((sample) => (0.5 * sample) / peak), 0);
  const source = new AudioBufferSourceNode(speakers, { buffer, playbackRate: (speed * rate) / buffer.sampleRate });
  source.connect(speakers.destination);
  source.start();
  const began = speakers.currentTime;
  return { ...stretch, now: () => stretch.start + (speakers.currentTime - began) * speed, halt: () => source.stop() };
}

function playLinked(stretch, speed) {
  const file = openedFiles.get(stretch.recording);
  const address = file ? URL.createObjectURL(file) : data.links[stretch.recording];
  const player = new Audio(`${address}#t=${stretch.start},${stretch.stop}`);
  Object.assign(player, { playbackRate: speed, preservesPitch: false });
  player.play().catch((error) => {
    if (error.name === "AbortError") return;
    stopPlaying();
    notify(`${data.names[stretch.recording]} is not where it was when this page was made. Open the audio folder to hear it.`);
  });
  const now = () => (player.paused ? Infinity : Math.max(player.currentTime, stretch.start));
  return { ...stretch, now, halt: () => player.pause() };
}
