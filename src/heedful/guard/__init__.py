"""From what was heard to a verdict. Pure: no models, no sockets, no clock of its own."""
