// Shows each cue over the call, as one bar a turn.
import { $, capital, cueName, fromTemplate, span } from "./dom.js";

const SHOWN_TURNS = 12;
const outOf100 = (value) => String(Math.round(100 * value));

export function showCues({ setting: { cues }, turns }) {
  const shown = turns.slice(-SHOWN_TURNS);
  $("#holding").replaceChildren(...cues.filter(({ holds }) => holds).map((cue) => row(cue, shown)));
  $("#others").replaceChildren(...cues.filter(({ holds }) => !holds).map((cue) => row(cue, shown)));
}

function row({ name, threshold }, turns) {
  const values = turns.map(({ cues }) => outOf100(cues[name]));
  const element = fromTemplate("cue", { ".name": capital(cueName(name)), ".value": values.at(-1) ?? "" });
  const bars = $(".bars", element);
  element.dataset.cue = name;
  bars.style.setProperty("--threshold", threshold);
  bars.ariaLabel = `Threshold ${outOf100(threshold)}. By turn: ${values.join(", ") || "none yet"}.`;
  for (const { cues, holding } of turns) {
    const bar = bars.appendChild(span(holding.includes(name) ? "over" : ""));
    bar.style.setProperty("--value", cues[name]);
  }
  return element;
}
