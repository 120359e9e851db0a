"""Learning from a user's own marked calls: a correction to the voice model, and thresholds."""
