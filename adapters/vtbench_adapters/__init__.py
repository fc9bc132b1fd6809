"""The built-in trackers. They register through entry points, as any plugin does."""
