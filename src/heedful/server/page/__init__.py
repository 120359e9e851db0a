"""The page at `/`: one call, answered side by side by an agent that has only the words and one that heeds."""
