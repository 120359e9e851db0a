"""LLMs and speech synthesis, embedded or remote."""

SPEECH_MODEL = "gpt-4o-mini-tts"  # a name that compatible servers accept; OpenAI's own is being shut down
