"""One module for each command; the command line and the Python API both call these."""
