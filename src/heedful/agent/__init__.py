"""A whole empathetic voice agent on top of Call, after PRISM. It needs the extra `agent`."""

try:
    from heedful.agent.agent import Agent
    from heedful.agent.knowledge import Commonsense, Documents, Source
    from heedful.agent.reply import Reply
    from heedful.agent.tone import Tone
    from heedful.providers.embedded import EmbeddedLLM
    from heedful.providers.llm import RemoteLLM
    from heedful.providers.speech import PiperVoice, RemoteVoice
except ModuleNotFoundError as error:
    error.add_note("Install heedful with its extra [agent].")
    raise

__all__ = [
    "Agent",
    "Commonsense",
    "Documents",
    "EmbeddedLLM",
    "PiperVoice",
    "RemoteLLM",
    "RemoteVoice",
    "Reply",
    "Source",
    "Tone",
]
