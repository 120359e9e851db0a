// Shows the turns, and the two replies to each.
import { $, cueName, fromTemplate, sentence, span, write } from "./dom.js";

const SIDES = { words: "Words only", heedful: "With heedful" };
const AGENTS = { script: "script", llm: "language model" };
const ANSWERS = {
  yes: "a yes", no: "a no", change: "a change of details", person: "asking for a person",
  duress: "a call for help", unclear: "unclear",
};

export function addTurn(turn) {
  turn.element = fromTemplate("turn", {
    ".who": turn.synthetic ? "Synthetic caller" : "Caller",
    ".text": turn.text,
    ".description": turn.description,
    ".remark": remark(turn),
  });
  $(".chips", turn.element).append(...turn.holding.map((cue) => span("chip", cueName(cue))));
  $("#turns").append(turn.element);
}

function remark({ text, early, background, answer }) {
  if (early) return "This came too early. A yes counts only after the whole question has been heard.";
  if (background) return "This was taken for an echo or for talk in the room, so it agrees to nothing.";
  if (answer) return `The guard read this answer as ${ANSWERS[answer]}.`;
  return text ? "" : "No words were made out.";
}

export function showReplies(turn, call) {
  for (const [side, name] of Object.entries(SIDES)) {
    const element = $(`[data-side=${side}]`, turn.element), said = turn.replies[side];
    write($(".who", element), call.agent ? `${name} · ${AGENTS[call.agent]}` : name);
    if (!said) {
      write($(".detail", element), call.dead ? "The call ended before a reply came." : "Thinking…");
      continue;
    }
    const ran = said.actions.length > 0, verdict = said.verdicts.at(-1), badge = $(".badge", element);
    write(badge, ran ? call.setting.done : verdict ? call.setting.not_done : "");
    badge.dataset.decision = ran ? "allow" : verdict?.decision;
    const cut = side === "heedful" && turn.cut && (!ran || said.unsaid);
    $(".reply", element).replaceChildren(...(cut ? cutOff(said.reply, turn.sounds) : [said.reply]));
    const notes = [
      said.fault,
      said.unsaid && `the tool had already run, so the next reply will begin: “${said.unsaid}”`,
      side === "heedful" && verdict?.reason,
      said.reply ? said.tone && `the tone was ${said.tone}` : "nothing was said",
    ];
    write($(".detail", element), notes.filter(Boolean).map(sentence).join(" "));
  }
}

// The voice gives no word timings, so the place is estimated from the share of the audio that was played.
function cutOff(text, sounds) {
  const total = (key) => sounds.reduce((sum, sound) => sum + sound[key], 0);
  const at = Math.max(`${text} `.lastIndexOf(" ", text.length * (total("heard") / total("seconds") || 0)), 0);
  const unheard = Object.assign(document.createElement("s"), { textContent: text.slice(at).trim() });
  return [text.slice(0, at), " ", span("cut", "cut off here"), " ", unheard];
}
