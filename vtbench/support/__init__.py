"""Errors, limits, messages and facts about the machine, which every other package uses."""
