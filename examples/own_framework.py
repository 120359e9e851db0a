"""heedful in a framework of your own. It needs no keys or network.

    python examples/own_framework.py

`GuardedSession` is the whole integration: call its methods from your framework's events. It remembers nothing
about questions or answers, because the `Call` does. The recordings are synthetic.
"""

import asyncio
import wave
from pathlib import Path

import heedful


class GuardedSession:
    """`llm(messages)` gives text, or a list of (tool, arguments). `play(text)` says whether it finished."""

    def __init__(self, policy, llm, tools, play):
        self.llm, self.tools, self.play, self.messages = llm, tools, play, []
        self.call = heedful.Call(policy, words="host", on_say=self.say)

    async def on_audio(self, pcm, rate):
        await self.call.afeed(pcm, rate=rate, encoding="pcm16")

    def on_audio_lost(self):
        self.call.lost()

    async def on_turn_ended(self, words):
        await self.call.aend_turn(words)
        await self.reply_to(words)

    async def on_typed(self, words):
        await self.call.aunheard(words)
        await self.reply_to(words)

    async def on_keys(self, keys):
        if await self.call.apress(keys):  # they answered a question, so the agent goes on
            await self.reply()

    async def on_closed(self):
        await self.call.ahang_up()

    async def reply_to(self, words):
        self.messages.append({"role": "user", "content": words})
        await self.reply()

    async def reply(self):
        if note := self.call.take_note():
            self.messages.append({"role": "system", "content": note})
        # Whenever the guard has something to say, that is the reply, and the LLM does not run.
        while not (reply := self.call.take_line()):
            if isinstance(reply := await self.llm(self.messages), str):
                break
            for tool, arguments in reply:
                self.messages.append({"role": "tool", "content": await self.run(tool, arguments)})
        await self.say(reply)

    async def run(self, tool, arguments):
        if verdict := await self.call.acheck(tool, arguments, asked=False):
            return self.tools[tool](**arguments)
        return f'Not done. Say this: "{verdict.say}" If the caller agrees, call the tool again.'

    async def say(self, text):
        self.messages.append({"role": "assistant", "content": text})
        self.call.agent_started()
        finished = await self.play(text)
        self.call.agent_said(text, interrupted=not finished)


# Stand-ins for an LLM, a loudspeaker and a caller.


async def eager_llm(messages):
    """Goes straight for the transfer, whatever it has been told."""
    last = messages[-1]
    return last["content"] if last["role"] == "tool" else [("approve_transfer", {"amount": 8400})]


async def show(text):
    print("  agent:", text)
    return True


async def main():
    tools = {"approve_transfer": lambda amount: f"Sent {amount}."}
    session = GuardedSession("banking", eager_llm, tools, show)
    for name, words in [("frightened", "Send it."), ("calm", "What was that?"), ("calm", "Yes, please.")]:
        print(f"caller ({name}): {words}")
        with wave.open(str(Path(__file__).with_name(f"{name}.wav"))) as file:
            await session.on_audio(file.readframes(file.getnframes()), file.getframerate())
        await session.on_turn_ended(words)
    await session.on_closed()


if __name__ == "__main__":
    asyncio.run(main())
