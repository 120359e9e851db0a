"""Everything that produces a figure."""
