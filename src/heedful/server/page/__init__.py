"""The page at `/`: speak or drop a file, and compare an agent that has only the words with one that heeds."""
