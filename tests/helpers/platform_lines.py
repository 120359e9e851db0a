"""Hosted platforms and MCP, each as a `Line`."""

LINES = {}
