"""Recordings in bulk: which calls would have been held? It needs the extra `scan`."""
