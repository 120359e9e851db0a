"""Carriers' audio streams, each as a `Line`."""

LINES = {}
