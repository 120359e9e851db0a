"""Call inside other people's frameworks and protocols."""
