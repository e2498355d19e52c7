"""Two stores of bytes by key, in which a pretrained encoder's output is remembered."""

import os
import sqlite3
from collections.abc import Callable, MutableMapping
from pathlib import Path

from .._locks import fork_safe_lock

_FILE_NAME = "token-vectors-1.sqlite"  # numbered, so that another layout can have another file
_LOCK_TIMEOUT = 600  # seconds; the workers of a search write in turn, and should wait, not fail
_memory_lock = fork_safe_lock()


class MemoryCache:
    """In this process's memory. Its threads share the mapping, which ``get_store`` returns."""

    def __init__(self, get_store: Callable[[], MutableMapping[bytes, bytes]]) -> None:
        self._get_store = get_store

    def get(self, key: bytes) -> bytes | None:
        with _memory_lock:
            return self._get_store().get(key)

    def put(self, entries: list[tuple[bytes, bytes]]) -> None:
        with _memory_lock:
            self._get_store().update(entries)

    def close(self) -> None:
        """The store lasts as long as the process."""


class FileCache:
    """In a file, which SQLite lets processes share."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        path = Path(folder).expanduser() / _FILE_NAME
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(path, timeout=_LOCK_TIMEOUT)
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, value BLOB)"
            )
        except (OSError, sqlite3.Error) as error:
            raise OSError(
                f"cache_dir={folder!r} cannot be used ({error}). Name a writable folder, delete "
                f"{path.name} if it is damaged, or set cache_dir=None."
            ) from error

    def get(self, key: bytes) -> bytes | None:
        rows = self._database.execute("SELECT value FROM vectors WHERE key = ?", (key,)).fetchall()
        return rows[0][0] if rows else None

    def put(self, entries: list[tuple[bytes, bytes]]) -> None:
        with self._database:  # one transaction
            self._database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", entries)

    def close(self) -> None:
        self._database.close()


VectorCache = MemoryCache | FileCache
