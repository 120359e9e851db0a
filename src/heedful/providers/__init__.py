"""LLMs and speech synthesis, embedded or remote."""
