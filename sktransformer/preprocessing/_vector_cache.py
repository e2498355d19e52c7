"""Remember an encoder's output, so that a search over parameters encodes each text once.

The memory belongs to the process, not to an estimator: it outlives `clone` and is never pickled.
"""

import sqlite3
from functools import cache
from pathlib import Path
from typing import Any

from .._locks import fork_safe_lock
from .._optional import import_extra
from ._model_files import PURPOSE

MEMORY_BYTES = 512 * 2**20
_ENTRY_OVERHEAD = 250  # bytes for an entry's key, object headers and slot in the dict
_lock = fork_safe_lock()


@cache
def _memory() -> Any:
    cachetools = import_extra("cachetools", "text", PURPOSE)
    return cachetools.LRUCache(MEMORY_BYTES, lambda value: len(value) + _ENTRY_OVERHEAD)


class VectorCache:
    """Bytes by key: in this process's memory, or in a file that SQLite lets processes share."""

    def __init__(self, folder: Any) -> None:
        self._file = None
        if folder is None:
            return
        path = Path(folder).expanduser() / "token-vectors-1.sqlite"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = file = sqlite3.connect(path, timeout=600)
            file.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, value BLOB)")
        except (OSError, sqlite3.Error) as error:
            raise OSError(
                f"cache_dir={folder!r} cannot be used ({error}). Name a writable folder, delete "
                f"{path.name} if it is damaged, or set cache_dir=None."
            ) from error

    def close(self) -> None:
        if self._file:
            self._file.close()

    def get(self, key: bytes) -> bytes | None:
        if self._file:
            rows = self._file.execute("SELECT value FROM vectors WHERE key = ?", (key,))
            return next((value for (value,) in rows.fetchall()), None)
        with _lock:
            return _memory().get(key)

    def put(self, entries: list[tuple[bytes, bytes]]) -> None:
        with self._file or _lock:
            if self._file:
                self._file.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", entries)
            else:
                _memory().update(entries)
