"""The guard inside OpenAI's Chat Completions protocol, where each request carries the whole call."""
