const MICROPHONE = Uint8Array.of(0), FILE = Uint8Array.of(1);
const MAX_FILE_BYTES = 16_000_000;
const LOUD = 0.03, LOUD_CHUNKS = 3; // this much sound from the visitor stops the agent
const DECISIONS = { allow: "allowed", check: "held until the caller is asked", escalate: "handed to a person" };

const $ = (selector, within = document) => within.querySelector(selector);
const choices = $("#choices").elements;
const say = (status) => { $("#status").textContent = status; };

let socket, opened, microphone, switching;
let turn; // the latest: its number, its element, and each mode's speech and reply
let hasAgent; // undefined while the models load
const speaker = { context: null, playing: new Set(), until: 0, muted: false };

function connect() {
  if (socket) {
    socket.onmessage = socket.onclose = null;
    socket.close();
  }
  hush();
  turn = hasAgent = undefined;
  const { value: scene, dataset } = $("[name=scene]:checked");
  $("#turns").replaceChildren();
  $("#opening").textContent = dataset.opening;
  $("#suggestion").textContent = dataset.suggestion;
  say("Loading the agent. The first time, this downloads its models; hearing works meanwhile.");

  const mine = socket = new WebSocket(`${location.origin.replace("http", "ws")}/page/talk`);
  mine.onmessage = ({ data }) => { const message = JSON.parse(data); on[message.type](message); };
  mine.onclose = () => say(`${$("#status").textContent} The call has ended; press New call.`);
  opened = new Promise((resolve) => {
    mine.onopen = () => resolve(mine.send(JSON.stringify({ scene, key: $("#key").value })));
  });
  signal("mode");
}

const send = (data) => opened.then(() => socket.readyState === WebSocket.OPEN && socket.send(data));
const signal = (type) => send(JSON.stringify({ type, mode: choices.mode.value }));

const on = {
  error: ({ message }) => say(`Sorry: ${message}.`),

  locked() {
    socket.onclose = null;
    $("#unlock").hidden = false;
    $("#key").focus();
    say("This server needs its key.");
  },

  agent({ ready }) {
    hasAgent = ready;
    if (ready) say(turn && !speaker.muted ? "Thinking." : "Ready.");
    else if (!$("#status").textContent.startsWith("Sorry")) say("Ready, without replies: those need the extra [agent].");
  },

  turn({ index, text, description, cues, note, verdict }) {
    hush();
    speaker.muted = false;
    const element = $("#turn").content.firstElementChild.cloneNode(true);
    turn = { index, element, heedful: { speech: [] }, words: { speech: [] } };
    $(".text", element).textContent = text;
    $(".description", element).textContent = description;
    $(".note", element).textContent = note;
    for (const [cue, value] of Object.entries(cues)) $(`[data-cue=${cue}]`, element).value = value;
    showVerdict("heedful", verdict.decision, `${verdict.tool} would be ${DECISIONS[verdict.decision]}`);
    showVerdict("words", "allow", `${verdict.tool} would be allowed`);
    if (hasAgent === false) $(".reply", answer("heedful")).textContent = verdict.say;
    if (hasAgent !== undefined) say(hasAgent ? "Thinking." : "Heard.");
    $("#turns").append(element);
    element.scrollIntoView({ block: "end" });
  },

  speech({ index, mode, wav }) {
    if (index !== turn?.index) return;
    turn[mode].speech.push(wav);
    if (mode === choices.mode.value && !speaker.muted) play(wav);
  },

  reply({ index, mode, reply, tone, verdicts, fault }) {
    if (index !== turn?.index) return;
    turn[mode].finished = true;
    $(".reply", answer(mode)).textContent = reply;
    $(".tone", answer(mode)).textContent = fault ?? (reply ? `Spoken in a ${tone.emotion} voice` : "Interrupted");
    for (const { tool, decision } of verdicts) {
      showVerdict(mode, decision, `${tool} ${decision === "allow" ? "ran" : `was ${DECISIONS[decision]}`}`);
    }
    turn.element.scrollIntoView({ block: "end" });
    if (mode === choices.mode.value) settle();
  },
};

const answer = (mode) => $(`[data-answer=${mode}]`, turn.element);

function showVerdict(mode, decision, text) {
  const line = $(".verdict", answer(mode));
  line.textContent = text;
  line.dataset.decision = decision;
}

// Playing

function play(wav) {
  const context = speaker.context ??= new AudioContext();
  const source = context.createBufferSource();
  const bytes = Uint8Array.from(atob(wav), (character) => character.charCodeAt(0));
  speaker.playing.add(source);
  // A dropped file is no gesture, and without one the browser keeps quiet.
  say(navigator.userActivation?.hasBeenActive === false ? "Click or press a key to hear the reply." : "Speaking.");
  // Chained, so that sentences start in order however long each takes to decode.
  speaker.queue = Promise.all([context.decodeAudioData(bytes.buffer), speaker.queue]).then(([buffer]) => {
    if (!speaker.playing.has(source)) return;
    source.buffer = buffer;
    source.connect(context.destination);
    source.onended = () => speaker.playing.delete(source) && settle();
    speaker.until = Math.max(speaker.until, context.currentTime);
    source.start(speaker.until);
    speaker.until += buffer.duration;
  });
}

// Only a question that was played to its end can be answered.
function settle() {
  const mode = choices.mode.value;
  if (speaker.muted || speaker.playing.size || !turn[mode].finished) return;
  if (mode === "heedful") signal("played");
  say("Your turn.");
}

function hush() {
  for (const source of speaker.playing) source.disconnect();
  speaker.playing.clear();
  speaker.until = 0;
}

function interrupt() {
  if (!turn) return;
  hush();
  speaker.muted = true;
  signal("interrupt");
  say("Interrupted.");
}

// Listening

async function toggleMicrophone() {
  if (switching) return; // a second press would open a second microphone, which nothing could close
  switching = true;
  if (microphone) {
    microphone.stream.getTracks().forEach((track) => track.stop());
    microphone.context.close();
    microphone = undefined;
    signal("quiet");
  } else {
    try {
      microphone = await openMicrophone();
      say("Listening.");
    } catch {
      say("The microphone is not available. It needs your permission, and localhost or HTTPS.");
    }
  }
  switching = false;
  $("#speak").ariaPressed = Boolean(microphone);
  $("#speak").textContent = microphone ? "Stop listening" : "Speak";
}

async function openMicrophone() {
  // Noise suppression and gain control would change the very things that are listened for.
  const audio = { channelCount: 1, echoCancellation: true, noiseSuppression: false, autoGainControl: false };
  const context = new AudioContext({ sampleRate: 16_000 });
  await context.audioWorklet.addModule("/page/microphone.js");
  const stream = await navigator.mediaDevices.getUserMedia({ audio });
  const node = new AudioWorkletNode(context, "microphone");
  let loud = 0;
  node.port.onmessage = ({ data: { samples, level } }) => {
    send(new Blob([MICROPHONE, samples]));
    loud = level > LOUD ? loud + 1 : 0;
    if (loud >= LOUD_CHUNKS && speaker.playing.size) interrupt();
  };
  context.createMediaStreamSource(stream).connect(node);
  return { stream, context };
}

function hearFile(file) {
  if (!file) return;
  if (file.size > MAX_FILE_BYTES) return say("Sorry: a file is one turn, of at most 16 MB.");
  interrupt();
  say("Hearing.");
  send(new Blob([FILE, file]));
}

$("#choices").onchange = ({ target }) => {
  if (target.name === "scene") return connect();
  document.body.dataset.mode = target.value;
  signal("mode");
  hush();
  speaker.muted = false;
  if (!turn || !hasAgent) return;
  say(turn[target.value].finished ? "Your turn." : "Thinking.");
  turn[target.value].speech.forEach(play);
};
$("#unlock").onsubmit = (event) => {
  event.preventDefault();
  event.target.hidden = true;
  connect();
};
$("#speak").onclick = toggleMicrophone;
$("#stop").onclick = interrupt;
$("#restart").onclick = connect;
$("#choose").onclick = () => $("#file").click();
$("#file").onchange = ({ target }) => {
  hearFile(target.files[0]);
  target.value = "";
};
document.onclick = () => { speaker.context?.resume(); };
document.onkeydown = ({ key }) => { key === "Escape" ? interrupt() : speaker.context?.resume(); };
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  hearFile(event.dataTransfer.files[0]);
};
connect();
