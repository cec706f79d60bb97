"""A least-recently-used cache for the columns that the tasks of a batch share."""

from collections import OrderedDict
from collections.abc import Hashable
from threading import Lock
from typing import Any


class Cache:
    """Holds values with a total size of at most `limit` bytes. Thread-safe."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.size = 0
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = Lock()

    def get(self, key: Hashable) -> Any:
        """Return the value of `key`, or None."""
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: Any, size: int) -> None:
        """Store `value`, which takes `size` bytes, unless it exceeds the limit by itself."""
        if size > self.limit:
            return
        with self._lock:
            _, replaced_size = self._entries.pop(key, (None, 0))
            self._entries[key] = value, size
            self.size += size - replaced_size
            while self.size > self.limit:
                _, (_, evicted_size) = self._entries.popitem(last=False)
                self.size -= evicted_size
