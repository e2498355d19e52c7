"""What a timing was measured on."""

import platform
from importlib import metadata
from pathlib import Path


def processor():
    """Its name, and on Linux its widest vector instructions."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    fields = {name.strip(): text.strip() for name, _, text in (x.partition(":") for x in lines)}
    name = fields.get("model name") or platform.processor() or platform.machine()
    for flag, vectors in (("avx512f", "AVX-512"), ("avx2", "AVX2")):
        if flag in fields.get("flags", "").split():
            return f"{name} ({vectors})"
    return name


def versions(*packages):
    return ", ".join(f"{package} {metadata.version(package)}" for package in packages)
