"""The built-in dataset readers. They register through entry points, as any plugin does."""
