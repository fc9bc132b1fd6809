"""Trackers that run on transformers' ports of their networks."""
