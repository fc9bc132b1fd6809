"""Any tracker that has a VOT wrapper, run in its own environment through the TraX protocol."""
