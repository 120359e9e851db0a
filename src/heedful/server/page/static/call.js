// One call: what the server has said, and which of the agent's speech the visitor has heard.
import { openLine } from "./line.js";
import * as speaker from "./speaker.js";

const MICROPHONE = 0, FILES = { any: 1, left: 2, right: 3 }; // the first byte of a binary message
const NO_MODEL = "The language model is not available, so the script is answering";

export class Call {
  turns = [];
  question = { state: "none" };
  asked = false; // a question has been put to its end
  hearing = 0; // clips and files that the server has not yet answered for
  notice = "";
  used = false;
  setting; agent; dead; locked; twoChannels;
  #line; #changed; #file;

  // `changed` is told the type of each change, and the turn if it concerns one.
  constructor(hello, changed) {
    this.hello = hello;
    this.#changed = changed;
    const take = (message) => this.#take(message);
    this.#line = openLine(hello, take, (message) => take({ type: "error", message }));
  }

  get latest() { return this.turns.at(-1); }

  hangUp() {
    this.#line.close();
    speaker.hush(() => true);
  }

  sendClip(clip) {
    this.#begin();
    this.#line.signal("clip", { clip });
  }

  sendFile(file = this.#file, channel = "any") {
    this.#begin();
    this.#file = file;
    this.#line.send(new Blob([Uint8Array.of(FILES[channel]), file]));
  }

  sendSamples(samples) {
    this.used = true;
    this.#line.send(new Blob([Uint8Array.of(MICROPHONE), samples]));
  }

  fallSilent() { this.#line.signal("quiet"); }

  interrupt() {
    speaker.hush();
    if (this.#cutOff()) this.#line.signal("interrupt");
    this.#changed("interrupt", this.latest);
  }

  #begin() {
    Object.assign(this, { used: true, hearing: this.hearing + 1, notice: "", twoChannels: false });
    this.interrupt();
  }

  // A reply which says that a tool ran is never cut: the caller must be told.
  #cutOff(turn = this.latest) {
    if (!turn || turn.played || turn.cut || turn.replies.heedful?.actions.length) return false;
    speaker.hush((sound) => turn.sounds.includes(sound));
    return turn.cut = true;
  }

  #play(sound, turn) {
    speaker.play(sound, () => {
      if (turn) this.#settle(turn);
      this.#changed("played");
    });
  }

  // Only a question that was played to its end can be answered.
  #settle(turn) {
    const whole = turn.replies.heedful && turn.sounds.every(({ heard, seconds }) => heard === seconds);
    if (!whole || turn.cut || turn.played) return;
    turn.played = true;
    this.#line.signal("played", { index: turn.index });
  }

  #reply(turn, said) {
    turn.replies[said.mode] = said;
    if (said.mode !== "heedful") return;
    for (const sound of said.actions.length && !said.unsaid ? turn.sounds : []) {
      sound.kept = true;
      if (turn.cut && sound.heard < sound.seconds) this.#play(sound, turn);
    }
    this.#settle(turn);
  }

  #take({ type, ...message }) {
    let turn = this.turns[message.index - 1];
    switch (type) {
      case "setting":
        this.setting = message;
        break;
      case "agent":
        this.agent = message.agent;
        if (message.fault) this.notice = `${NO_MODEL}: ${message.fault}`;
        break;
      case "question":
        this.question = message;
        this.asked ||= message.state === "spoken";
        break;
      case "caller":
        speaker.hush();
        this.#play(speaker.decode(message.wav, "caller"));
        break;
      case "turn":
        if (this.#cutOff()) this.#changed("interrupt", this.latest);
        this.turns.push(turn = { ...message, replies: {}, sounds: [] });
        break;
      case "speech":
        turn.sounds.push(speaker.decode(message.wav, "agent"));
        if (!turn.cut) this.#play(turn.sounds.at(-1), turn);
        break;
      case "reply":
        this.#reply(turn, message);
        break;
      case "channels":
        this.twoChannels = true;
        break;
      case "refused":
        this.notice = message.message;
        break;
      case "locked":
        this.locked = true;
        this.#line.close();
        break;
      case "error":
        this.dead = message.message;
        this.#line.close();
        speaker.hush();
    }
    if (["turn", "channels", "refused"].includes(type)) this.hearing = Math.max(this.hearing - 1, 0);
    this.#changed(type, turn);
  }
}
