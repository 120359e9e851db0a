// Shows a setting: its callers, its answers and its policy.
import { $, fromTemplate, write } from "./dom.js";

export function showSetting({ scenes, scene, callers, answers, opening, tool, policy, own }) {
  fill("#scenes", scenes, ({ name, title }) => {
    const label = fromTemplate("scene", { span: title });
    $("input", label).value = name;
    return label;
  });
  for (const input of $("#scenes").elements) input.checked = input.value === scene;
  fill("#callers", callers, ({ name, label, words }) =>
    Object.assign(fromTemplate("caller", { ".label": label, q: words }), { value: name }));
  fill("#answers", answers, ({ name, label, words }) =>
    Object.assign(fromTemplate("answer"), { value: name, textContent: label, title: words }));
  write($("#opening .text"), opening);
  write($("#tool"), tool);
  const whose = own ? "the server's own" : "a preset, and not the server's policy";
  write($("#policy"), `The policy is ${policy}, which is ${whose}.`);
}

// Only if it has changed, or every new call would take the keyboard's focus away.
function fill(selector, items, make) {
  const element = $(selector), shown = JSON.stringify(items);
  if (element.shown !== shown) element.replaceChildren(...items.map(make));
  element.shown = shown;
}
