"""Hosted voice platforms: each one's webhooks, read into the same records and answered in its own shape."""

from heedful.stacks.platforms import elevenlabs, retell, vapi
from heedful.stacks.platforms.webhook import Platform

PLATFORMS: dict[str, Platform] = {"vapi": vapi, "retell": retell, "elevenlabs": elevenlabs}
