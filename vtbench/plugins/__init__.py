"""What a tracker, dataset, protocol and trainer are, and how they are found and loaded."""
