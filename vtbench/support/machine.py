"""The processor and the memory of this machine."""

import ctypes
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


def reuse_freed_memory() -> None:
    """Have glibc keep large freed blocks. By default it returns them, and every frame faults their pages in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # From malloc.h.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 512 * 2**20)
        mallopt(mmap_threshold, 32 * 2**20)
