// Joins the page's controls to the call, and the call to what is shown.
import { Call } from "./call.js";
import { addTurn, showReplies } from "./conversation.js";
import { showCues } from "./cues.js";
import { $, sentence, write } from "./dom.js";
import { openMicrophone } from "./microphone.js";
import { showOutcome } from "./outcome.js";
import { showSetting } from "./setting.js";
import * as speaker from "./speaker.js";
import { showWaveform } from "./waveform.js";

const MAX_FILE_BYTES = 16_000_000;
const NO_MICROPHONE = "The microphone is not available. It needs your permission, and localhost or HTTPS.";
const LOUD = 0.03, LOUD_CHUNKS = 3; // this much sound from the visitor stops the agent

let call, microphone, opening = false, level = 0, loud = 0;

const clearWaveform = showWaveform($("#waveform"), () => {
  if (microphone && (level > LOUD || !speaker.speaking())) return { who: "caller", level };
  return speaker.speaking() && { who: speaker.speaking(), level: speaker.level() };
});

function newCall() {
  const chosen = (name) => $(`[name=${name}]:checked`)?.value;
  const earlier = call;
  earlier?.hangUp();
  call = new Call({ key: $("#key").value, scene: chosen("scene"), agent: chosen("agent") }, changed);
  call.setting = earlier?.setting; // until the server sends it, so that no old result stays on show
  if (call.setting) showCues(call);
  $("#turns").replaceChildren();
  clearWaveform();
  show();
}

function changed(type, turn) {
  if (type === "setting") showSetting(call.setting);
  if (type === "turn") addTurn(turn);
  if (type === "setting" || type === "turn") showCues(call);
  if (type === "agent") $(`[name=agent][value=${call.agent}]`).checked = true;
  if (type === "error" || type === "locked") closeMicrophone();
  for (const each of turn ? [turn] : type === "error" ? call.turns : []) showReplies(each, call);
  show();
  if (type === "turn" || type === "reply") {
    $("#conversation").scrollTop = $("#conversation").scrollHeight;
    $("#call").scrollIntoView({ block: "nearest" });
  }
  const focus = { locked: "#key", error: "#reconnect", channels: "#channels button" }[type];
  if (focus) $(focus).focus();
}

function show() {
  if (call.setting) showOutcome(call);
  if (call.setting || call.locked) $("main").hidden = Boolean(call.locked);
  $("#unlock").hidden = !call.locked;
  write($("#wrong-key"), call.locked && call.hello.key ? "That key is wrong." : "");
  $("#ended").hidden = !call.dead;
  write($("#why"), sentence(call.dead ?? ""));
  $("#call").classList.toggle("dead", Boolean(call.dead));
  $("#channels").hidden = !call.twoChannels || Boolean(call.dead);
  write($("#notice"), sentence(call.notice));
  write($("#status"), status());
  for (const button of $("#answers").children) button.disabled = Boolean(call.dead) || !call.used;
  $("#speak").disabled = $("#choose").disabled = Boolean(call.dead);
  $("#stop").hidden = call.agent !== "llm" || Boolean(call.dead);
  $("#speak").ariaPressed = Boolean(microphone);
  write($("#speak"), microphone ? "Stop listening" : "Speak");
}

// Worked out afresh at each change, so that it cannot go stale.
function status() {
  const { latest } = call;
  if (call.dead) return "The call has ended.";
  if (!call.agent) return call.hello.agent === "llm" ? "Loading the language model…" : "Connecting…";
  if (call.hearing) return "Hearing…";
  if (speaker.blocked()) return "Click to hear the sound.";
  if (speaker.speaking()) return `The ${speaker.speaking()} is speaking.`;
  if (latest && !latest.replies.heedful) return "Thinking…";
  if (microphone) return "Listening…";
  return latest ? "Your turn." : "Ready.";
}

function notify(notice) {
  call.notice = notice;
  show();
}

async function toggleMicrophone() {
  if (microphone) return closeMicrophone();
  if (opening) return; // a second press would open a second microphone, which nothing could close
  opening = true;
  try {
    microphone = await openMicrophone(takeChunk);
    if (call.dead) closeMicrophone();
    notify("");
  } catch (error) {
    // The microphone's own code comes from the server, which may be what has failed.
    if (!call.dead) notify(error.name === "AbortError" ? "The server could not be reached." : NO_MICROPHONE);
  }
  opening = false;
}

function takeChunk(chunk) {
  call.sendSamples(chunk.samples);
  level = chunk.level;
  loud = level > LOUD ? loud + 1 : 0;
  if (loud >= LOUD_CHUNKS && speaker.speaking() === "agent") call.interrupt();
}

function closeMicrophone() {
  if (!microphone) return;
  microphone.close();
  microphone = undefined;
  call.fallSilent();
  show();
}

function sendClip({ target }, opensCall) {
  const button = target.closest("button");
  if (!button) return;
  closeMicrophone(); // or it would hear the clip from the loudspeaker
  if (opensCall && (call.used || call.dead)) newCall();
  call.sendClip(button.value);
}

function sendFile(file) {
  if (!file || call.locked) return;
  if (file.size > MAX_FILE_BYTES) return notify("That file is too large: the limit is 16 MB.");
  closeMicrophone();
  if (call.dead) newCall();
  call.sendFile(file);
}

$("#scenes").onchange = $("#agents").onchange = $("#restart").onclick = $("#reconnect").onclick = newCall;
$("#callers").onclick = (event) => sendClip(event, true);
$("#answers").onclick = (event) => sendClip(event, false);
$("#channels").onclick = ({ target }) => { if (target.value) call.sendFile(undefined, target.value); };
$("#speak").onclick = toggleMicrophone;
$("#stop").onclick = () => call.interrupt();
$("#choose").onclick = () => $("#file").click();
$("#file").onchange = ({ target }) => {
  sendFile(target.files[0]);
  target.value = "";
};
$("#unlock").onsubmit = (event) => {
  event.preventDefault();
  newCall();
};
document.onclick = () => {
  speaker.wake();
  show();
};
document.onkeydown = ({ key }) => { if (key === "Escape") call.interrupt(); else speaker.wake(); };
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  sendFile(event.dataTransfer.files[0]);
};
newCall();
