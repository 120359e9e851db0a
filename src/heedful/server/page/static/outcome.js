// Shows what has happened to the action on each side, and where the guard's question stands.
import { $, sentence, write } from "./dom.js";

// For each state of the question: how many of its three steps are behind it, and what that means.
const STATES = {
  made: [1, "The action is held. The caller has not yet heard the whole question."],
  spoken: [2, "The caller has been asked. Only a clear yes lets the action run."],
  unclear: [2, "There was no clear answer, so the action stays held."],
  yes: [3, "The caller was asked, and said yes."],
  no: [3, "The caller said no, so the action does not run."],
  change: [3, "The caller wants other details, so the action does not run."],
};
const HEADLINES = {
  made: "Held until the caller is asked.", spoken: "Held until the caller answers.", unclear: "Still held.",
  no: "The caller said no.", change: "The caller wants a change.", escalated: "Left to a person.",
};

const replies = (call, side) => call.turns.map((turn) => turn.replies[side]).filter(Boolean);
const ranIn = (call, side) => replies(call, side).find(({ actions }) => actions.length);

export function showOutcome(call) {
  const { state } = call.question, ran = ranIn(call, "heedful"), unguarded = ranIn(call, "words");
  const agreed = ran?.verdicts.some(({ answer }) => answer === "yes"), held = !ran && state in HEADLINES;

  if (unguarded) headline(call, "words", true, held ? "bad" : "plain", "It acted on the words alone.");
  else headline(call, "words", false, "plain", "This agent gets only the transcript.");
  if (ran) headline(call, "heedful", true, "good", agreed ? STATES.yes[1] : "Nothing gave cause to ask.");
  else if (held) headline(call, "heedful", false, "held", HEADLINES[state]);
  else headline(call, "heedful", false, "plain", "This one also gets the voice, and a guard.");

  const [reached, meaning] = progress(call, ran, agreed);
  [...$("#question ol").children].forEach((step, index) => step.classList.toggle("reached", index < reached));
  write($("#question p"), meaning);
  document.body.dataset.question = state;
}

function progress({ question: { state, reason }, turns, asked }, ran, agreed) {
  if (state === "escalated") {
    const reached = !asked ? 1 : turns.some(({ answer }) => answer) ? 3 : 2;
    return [reached, `${sentence(reason)} The guard leaves the action to a person.`];
  }
  if (state in STATES) return STATES[state];
  if (agreed) return STATES.yes;
  if (ran) return [0, "No question was needed."];
  return [0, "When a call gives cause, the guard holds the action and asks the caller about it."];
}

function headline(call, side, ran, tone, detail) {
  const element = $(`#outcomes [data-side=${side}]`), { done, not_done } = call.setting;
  write($(".outcome", element), ran ? done : replies(call, side).length ? not_done : "Waiting");
  write($(".detail", element), detail);
  element.dataset.tone = tone;
}
