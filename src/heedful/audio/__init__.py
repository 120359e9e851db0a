"""Samples: decoding, telephone codecs, finding sound, cutting a stream into turns, degrading."""
