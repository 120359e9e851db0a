"""Hosted platforms and MCP, each as a `Line`. Only Vapi reports words before a tool is called."""

import math
from unittest.mock import patch

import chat_support
import chat_upstream
import httpx
import mcp
import mcp_server
import platforms
from line import DONE, TOOL, Line, told
from phone import phone
from platforms import CARRIER_ID, vapi_event
from support import serving, until

from heedful.stacks.carriers.vapi import RawFormat


class Hosted(Line):
    """The audio is forked at the carrier, and the test gives our recogniser's words."""

    words = "local"

    async def open(self):
        self.said, self.heard = [("agent", "Hello, how can I help?")], ""
        self.enter_context(patch("heedful.call.hearer.transcribe", lambda *_: self.heard))
        self.tools = self.enter_context(platforms.recorder())
        self.address = self.enter_context(serving(self.policy, words=self.words, **self.settings()))
        self.http = self.enter_context(
            httpx.Client(base_url=f"http://{self.address}", verify=False, timeout=90)
        )
        self.connect()

    def settings(self):
        return {"tools_url": self.tools.url}

    def connect(self):
        self.phone = self.enter_context(phone(self.address, f"rate=16000&id={CARRIER_ID}"))
        self.phone.next("ready")

    def post(self, platform, body):
        return self.http.post(f"/v1/tools/{platform}", json=body).raise_for_status().json()

    def speak(self, audio, words):
        self.heard = words
        self.phone.say(0.5, audio, 1.2).send("end_turn")
        while self.phone.next("turn")["index"] < getattr(self, "turns", 0):
            pass
        self.turns = self.phone.received[-1]["index"] + 1

    def add(self, role, text):
        self.said.append((role, text))

    async def turn(self, audio, words, amounts, cut=False):
        self.speak(audio, words)
        self.add("user", words)
        return await self.reply(amounts, cut)

    async def type(self, words, amounts):
        self.add("user", words)
        return await self.reply(amounts, False)

    async def press(self, key, amounts):
        self.add("keys", key)
        return await self.reply(amounts, False)

    async def lose(self):
        self.phone.send("lost")

    async def reply(self, amounts, cut):
        line = await self.call_tools(amounts)
        self.ran = platforms.amounts_sent(self.tools) or self.ran
        self.wait(len(line.split()) / 4)
        self.add("agent", line[:30] if cut else line)
        return line

    def wait(self, seconds):
        self.phone.say(seconds).check("get_balance")  # which is answered once the silence has been read


class Retell(Hosted):
    async def call_tools(self, amounts):
        results = []
        for amount in amounts:
            results.append(self.post("retell", body := platforms.retell_tool({"amount": amount}, self.said)))
            assert self.post("retell", body)["result"].split('"')[:2] == results[-1]["result"].split('"')[:2]
        return told([each["result"] for each in results])


class ElevenLabs(Hosted):
    lacks, words = ("keys",), "host"

    async def call_tools(self, amounts):
        bodies = [platforms.elevenlabs_tool({"amount": amount}, self.said) for amount in amounts]
        return told([self.post(f"elevenlabs?tool={TOOL}", body)["result"] for body in bodies])


class Vapi(Hosted):
    lacks, words = ("gaps",), "host"

    def settings(self):
        self.enter_context(patch("heedful.stacks.carriers.vapi.SETTLING_SECONDS", 600))
        self.enter_context(patch("heedful.call.reported.FASTEST_WORDS_PER_SECOND", math.inf))
        self.listening = self.enter_context(platforms.ListeningSocket())
        return super().settings() | {"allowed_hosts": ("127.0.0.1",), "vapi_audio": RawFormat(16_000, 2, 0)}

    def connect(self):
        call = {"monitor": {"listenUrl": self.listening.url}}
        self.post("vapi", vapi_event("status-update", call, status="in-progress"))

    def speak(self, audio, words):
        def turns():
            return len(self.http.get("/v1/calls/v1/turns").json())

        before = turns()
        self.listening.play(0.5, audio, 2.0)
        until(lambda: turns() > before)

    def wait(self, seconds):
        """Nothing shows when this socket's silence has been read, so here speaking takes no time."""

    def add(self, role, text):
        super().add(role, text)
        said = {
            "role": "assistant" if role == "agent" else "user",
            "transcriptType": "final",
            "transcript": text,
        }
        if role != "keys":
            self.post("vapi", vapi_event("transcript", **said))

    async def call_tools(self, amounts):
        body = platforms.vapi_tools(*((TOOL, {"amount": amount}) for amount in amounts), said=self.said)
        results = self.post("vapi", body)["results"]
        assert len(results) == len(amounts)
        return results[-1].get("message", {}).get("content", DONE)


class CustomLlm(Hosted):
    def settings(self):
        self.upstream = self.enter_context(chat_upstream.running())
        return {"upstream": self.upstream.url}

    async def call_tools(self, amounts):
        proxy = chat_support.Proxy(self.address, "key")
        messages = [
            {"role": "assistant" if each["role"] == "bot" else "user", "content": each["message"]}
            for each in platforms.vapi_messages(self.said)
        ]
        call = {"call": {"id": "v1", "phoneCallProviderId": CARRIER_ID}}
        with proxy.client:
            while True:
                calls = [chat_upstream.call({"amount": n}, id=f"call_{n}") for n in amounts]
                done = chat_upstream.choice(finish="stop", content=DONE)
                self.upstream.choices = [chat_upstream.choice(*calls) if calls else done]
                if isinstance(outcome := proxy.outcome(messages, stream=True, extra_body=call), str):
                    return outcome
                self.ran += (sent := [arguments["amount"] for arguments in outcome])
                messages += chat_upstream.ran(*map(chat_upstream.call, outcome))
                amounts = [amount for amount in amounts if amount not in sent]


class Mcp(Hosted):
    """The words come in Retell's events."""

    words = "host"

    def settings(self):
        return {"mcp_url": self.enter_context(mcp_server.bank(self.ran))}

    def add(self, role, text):
        super().add(role, text)
        self.post("retell", {"event": "transcript_updated", "call": platforms.retell_call(self.said)})

    async def call_tools(self, amounts):
        async with mcp.Client(f"http://{self.address}/v1/mcp?call={CARRIER_ID}") as client:
            results = [await client.call_tool(TOOL, {"amount": amount}) for amount in amounts]
        return told([each.content[0].text for each in results])


LINES = {"vapi": Vapi, "retell": Retell, "elevenlabs": ElevenLabs, "custom-llm": CustomLlm, "mcp": Mcp}
