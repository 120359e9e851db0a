"""Hear2Act (arXiv 2608.19515): does a cue in the voice change what an assistant finally does?"""
