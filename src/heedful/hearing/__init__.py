"""One turn in, a Reading out: the voice model, prosody, words, and the caller's own baseline."""
