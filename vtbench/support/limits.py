"""Input past these limits is refused before it is loaded."""

IMAGE_PIXELS = 8192 * 8192
TEXT_BYTES = 512 * 2**20
ARCHIVE_BYTES = 500 * 2**30
ARCHIVE_MEMBERS = 2_000_000
SEQUENCE_FRAMES = 1_000_000
OBJECT_FRAMES = 20_000_000
"""The objects of a sequence times its frames. MOT20's largest has four million."""
SWEEP_VARIANTS = 256
STARTS = 10_000
"""That a protocol plans for one object."""
