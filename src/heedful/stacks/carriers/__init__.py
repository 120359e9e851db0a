"""Telephone carriers and switches: their streams, as the sound and keys of one caller."""
