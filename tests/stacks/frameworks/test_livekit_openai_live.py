"""LiveKit's own model for OpenAI Live, against a scripted server on loopback."""

import json

import aiohttp
from livekit.agents.llm._realtime.gpt_live import GPTLiveModel
from livekit_rig import LiveKitRig
from rig import run
from support import AFRAID
from websockets.asyncio.server import serve


@run
async def test_the_note_is_appended_to_the_instructions(caplog):
    rig = LiveKitRig(realtime=True)

    async def converse(socket):
        async for event in socket:
            match json.loads(event):
                case {"type": "session.start"}:
                    await socket.send(json.dumps({"type": "session.started", "session": {"id": "call"}}))
                case {"type": "session.instructions.append", "content": note}:
                    rig.notes.append(note)
                case {"type": "session.close"}:
                    await socket.send(json.dumps({"type": "session.closed"}))

    async with serve(converse, "127.0.0.1", 0) as server, aiohttp.ClientSession() as client:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        rig.llm = GPTLiveModel(api_key="none", base_url=url, http_session=client)
        async with rig:
            await rig.send(AFRAID, 1.5)
            await rig.until(lambda: rig.notes)
    assert "frightened" in rig.notes[0] and "did not take a note" not in caplog.text
