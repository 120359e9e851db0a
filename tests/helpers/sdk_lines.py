"""Agent SDKs, each as a `Line`."""

LINES = {}
