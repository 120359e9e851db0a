"""`heedful serve`: HTTP and WebSocket routes."""
