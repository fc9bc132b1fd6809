"""SAM-PM, its training, and the SAM baseline of its paper."""
