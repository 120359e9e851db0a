"""Testing how a running server is wired to a hosted platform."""
