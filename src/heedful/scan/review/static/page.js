const COLUMNS = 600; // of the waveform
const HEARD_SECONDS = 0.4; // before a mark counts, so that a key pressed twice does not mark the next call

const $ = (selector) => document.querySelector(selector);
const write = (selector, text) => { $(selector).textContent = text; };
const set = (selector, values) => Object.entries(values).forEach((each) => $(selector).setAttribute(...each));
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
const named = (cue) => (cue === "unsure" ? "cannot tell" : cue.replace("_", " "));
const markButtons = [...$("#marks").children];

let progress, moment, heard, busy;
let ahead; // the next call, fetched while this one is heard
let speaker, playing;

async function ask(path, body) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${$("#key").value}` },
  }).catch(() => { throw new Error("heedful review does not answer; is it still running?"); });
  $("#unlock").hidden = response.status !== 401;
  if (response.ok) return response.json();
  if (response.status !== 401) throw new Error((await response.json().catch(() => {}))?.error?.message ?? response.statusText);
  $("#key").select();
  throw new Error($("#key").value ? "that is not its key" : "it needs its key");
}

async function load(file) {
  const found = await ask(`/moment?${new URLSearchParams({ file })}`);
  if (!found.sound) return found;
  const bytes = Uint8Array.from(atob(found.sound), (character) => character.charCodeAt(0));
  return { ...found, buffer: await new OfflineAudioContext(1, 1, 48_000).decodeAudioData(bytes.buffer) };
}

// Every change goes through here, one at a time, and the page shows only what the server has saved.
async function step(failure, path, body) {
  if (busy) return;
  busy = true;
  enable();
  try {
    progress = await ask(path, body);
    advance(Boolean(body));
  } catch (error) {
    write("#problem", `${failure}: ${error.message}`);
  }
  busy = false;
  enable();
}

async function advance(aloud) {
  const shown = progress, { marked, left, latest, next: [file, following] } = shown;
  stop();
  moment = heard = undefined;
  write("#problem", "");
  write("#count", `${marked.toLocaleString()} marked, ${left.toLocaleString()} left`);
  write("#status", latest ? `Last saved: ${named(latest.cue)}, for ${latest.file}` : "");
  $("#undo").hidden = !latest;
  $("#done").hidden = left > 0;
  $("#moment").ariaBusy = "true";

  let problem;
  const early = ahead?.file === file && (await ahead?.moment);
  const found = early || (file && (await load(file).catch((error) => { problem = error.message; })));
  if (shown !== progress) return; // a long call loads slowly, and an undo does not wait for it
  $("#moment").hidden = !found;
  $("#moment").ariaBusy = "false";
  if (!found) return write("#problem", problem ? `Cannot show the next call: ${problem}` : "");
  ahead = following && { file: following, moment: load(following).catch(() => {}) };
  moment = found;
  show();
  if (aloud) playTurn();
}

function show() {
  write("#file", moment.file);
  write("#time", clock(moment.turn.start));
  write("#before", moment.before?.text ? `${clock(moment.before.start)} ${moment.before.text}` : "");
  write("#turn", moment.turn.text || "(no words)");
  write("#after", moment.after?.text ? `${clock(moment.after.start)} ${moment.after.text}` : "");
  write("#cue", named(moment.cue));
  write("#tools", moment.tools.join(", "));
  write("#problem", moment.problem && `Cannot play this call: ${moment.problem}`);
  $("#words").scrollTop = $("#turn").offsetTop - $("#words").clientHeight / 4;
  draw();
  enable();
}

// Where a time of the call lies across the waveform, from 0 to 1.
const across = (time) => (moment.buffer ? (time - moment.sound_start) / moment.buffer.duration : 0);

function draw() {
  const samples = moment.buffer?.getChannelData(0) ?? new Float32Array(), width = samples.length / COLUMNS;
  const tops = Array.from({ length: COLUMNS }, (_, column) => {
    const own = samples.subarray(column * width, (column + 1) * width);
    return [column / COLUMNS, own.reduce((peak, sample) => Math.max(peak, Math.abs(sample)), 0.01)];
  });
  const bottoms = tops.map(([x, y]) => [x, -y]).reverse();
  const { start, end } = moment.turn;
  set("#peaks", { d: `M${[...tops, ...bottoms].join(" ")}Z` });
  set("#span", { x: across(start), width: across(end) - across(start) });
  set("#head", { x1: across(start), x2: across(start) });
}

function play(from, to = Infinity) {
  stop();
  write("#problem", "");
  speaker ??= new AudioContext();
  speaker.resume();
  const { buffer, sound_start: origin, turn } = moment, began = speaker.currentTime;
  const seconds = Math.max(Math.min(to, origin + buffer.duration) - from, 0);
  const source = playing = new AudioBufferSourceNode(speaker, { buffer });
  source.connect(speaker.destination);
  source.start(0, from - origin, seconds);
  (function follow() {
    if (playing !== source) return;
    const played = speaker.currentTime - began, now = from + Math.min(played, seconds);
    set("#head", { x1: across(now), x2: across(now) });
    if (!heard && now > turn.start && played > Math.min(HEARD_SECONDS, seconds)) {
      heard = true;
      enable();
    }
    if (played > seconds) playing = undefined;
    else requestAnimationFrame(follow);
  })();
}

function stop() {
  playing?.stop();
  playing = undefined;
}

const playTurn = () => moment?.buffer && play(moment.turn.start, moment.turn.end);

// Not `disabled`, which would throw the keyboard's focus off a button after each mark.
function enable() {
  const allow = (button, allowed) => { button.ariaDisabled = String(Boolean(busy || !allowed)); };
  for (const button of markButtons) allow(button, heard || (moment?.problem && button.value === "unsure"));
  for (const button of [$("#play"), $("#around")]) allow(button, moment?.buffer);
  allow($("#undo"), true);
}

function on(button, action) {
  button.onclick = () => {
    if (button.ariaDisabled !== "true") action();
    else if (moment?.buffer && !playing && !busy) write("#problem", "Play the turn first.");
  };
}

for (const button of markButtons) on(button, () => step("Not saved", "/mark", { file: moment.file, cue: button.value }));
on($("#undo"), () => step("Not undone", "/undo", { file: progress.latest.file, start: progress.latest.start }));
on($("#play"), () => (playing ? stop() : playTurn()));
on($("#around"), () => play(moment.sound_start));

$("#wave").onclick = ({ clientX }) => {
  const { left, width } = $("#wave").getBoundingClientRect();
  if (moment?.buffer) play(moment.sound_start + Math.max((clientX - left) / width, 0) * moment.buffer.duration);
};

// Space always plays, even with a mark's button in focus, which Enter presses.
onkeydown = onkeyup = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("#unlock")) return;
  const key = event.code.match(/^Digit(\d)$/)?.[1] ?? (event.key === " " ? "Space" : event.key.toUpperCase());
  const button = $(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
  if (!button?.checkVisibility()) return;
  event.preventDefault();
  if (event.type === "keydown" && !event.repeat) button.click();
};

const open = () => step("Cannot open the review", "/progress");
$("#unlock").onsubmit = (event) => { event.preventDefault(); open(); };
open();
