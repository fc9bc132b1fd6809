"""The processor and the memory of this machine."""

import platform
import re
import sys
from pathlib import Path

import psutil


def cores() -> int:
    """The cores that this process may use."""
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    name = model.group(1) if model else (platform.processor() or platform.machine())
    return f"{name}, {cores()} cores"


def peak_host_bytes() -> int:
    """The most resident memory that this process has had. On macOS, what it has now."""
    if sys.platform == "linux":  # Not `getrusage`, whose figure starts from the parent's.
        _, _, rest = Path("/proc/self/status").read_text().partition("VmHWM:")
        kibibytes = int(rest.split()[0])
        return 1024 * kibibytes
    memory = psutil.Process().memory_info()
    return getattr(memory, "peak_wset", memory.rss)
