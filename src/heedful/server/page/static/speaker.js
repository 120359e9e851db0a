// Plays sounds one after another, and knows how much of each was heard.
const WAV_HEADER = 44, WAV_RATE_AT = 24; // the server sends only plain 16-bit mono
const queue = [];
let context;

// `who` is "caller" or "agent". A sound that is `kept` is not stopped by an interruption.
export function decode(wav, who) {
  const { buffer } = Uint8Array.from(atob(wav), (character) => character.charCodeAt(0));
  const samples = Float32Array.from(new Int16Array(buffer, WAV_HEADER), (value) => value / 32768);
  const rate = new DataView(buffer).getUint32(WAV_RATE_AT, true);
  return { who, samples, rate, seconds: samples.length / rate, heard: 0, kept: false };
}

export function play(sound, onEnd) {
  wake();
  const buffer = context.createBuffer(1, sound.samples.length || 1, sound.rate);
  buffer.copyToChannel(sound.samples, 0);
  const source = new AudioBufferSourceNode(context, { buffer }), last = queue.at(-1);
  const start = Math.max(context.currentTime, last ? last.start + last.sound.seconds : 0);
  const entry = { sound, source, start };
  source.onended = () => {
    queue.splice(queue.indexOf(entry), 1);
    sound.heard = sound.seconds;
    onEnd();
  };
  source.connect(context.destination);
  source.start(start);
  queue.push(entry);
}

export function hush(stops = (sound) => !sound.kept) {
  for (const entry of queue.filter(({ sound }) => stops(sound))) {
    entry.sound.heard = Math.min(Math.max(context.currentTime - entry.start, 0), entry.sound.seconds);
    entry.source.onended = null;
    entry.source.stop();
    queue.splice(queue.indexOf(entry), 1);
  }
}

// A browser keeps quiet until there has been a click or a key, and a dropped file is neither.
export function wake() {
  context ??= new AudioContext();
  context.resume();
}

export const blocked = () => queue.length > 0 && navigator.userActivation?.hasBeenActive === false;
export const speaking = () => queue[0]?.sound.who;

// Of what is playing now, from 0 to 1.
export function level() {
  if (!queue.length) return 0;
  const { sound: { samples, rate }, start } = queue[0];
  const at = Math.max(Math.round((context.currentTime - start) * rate), 0);
  return Math.hypot(...samples.subarray(at, at + 512)) / Math.sqrt(512);
}
