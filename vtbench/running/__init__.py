"""The runner: from sequences and trackers to results."""
