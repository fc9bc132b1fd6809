"""File formats of labels and of other toolkits' results."""
