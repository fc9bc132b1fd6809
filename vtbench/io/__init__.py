"""Label formats, videos, archives, downloads, and finding, reading and writing files."""
