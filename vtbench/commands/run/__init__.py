"""`vtbench run`. Start at `api.py`, which has its options, and go on to `steps.py`, which does the work."""
