"""What a timing was measured on."""

import platform
from importlib import metadata
from pathlib import Path


def processor():
    """Its name, and on Linux its widest vector instructions."""
    fields = _cpu_info()
    name = fields.get("model name") or platform.processor() or platform.machine()
    flags = fields.get("flags", "").split()
    if "avx512f" in flags:
        return f"{name} (AVX-512)"
    if "avx2" in flags:
        return f"{name} (AVX2)"
    return name


def _cpu_info():
    path = Path("/proc/cpuinfo")
    if not path.exists():
        return {}
    fields = {}
    for line in path.read_text().splitlines():
        name, _, value = line.partition(":")
        fields[name.strip()] = value.strip()
    return fields


def versions(*packages):
    return ", ".join(f"{package} {metadata.version(package)}" for package in packages)
