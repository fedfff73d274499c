"""Files that the compiler has mapped, and may read again."""

import os
from pathlib import Path

from rushlight._errors import Error


class MappedFiles:
    def __init__(self) -> None:
        self._seen: dict[Path, os.stat_result] = {}

    def add(self, path: str | Path) -> None:
        """A file, or all in a folder. One that is missing is the compiler's to report."""
        whole = Path(path).absolute()
        for file in whole.rglob("*") if whole.is_dir() else [whole]:
            if file.is_file():
                self._seen[file] = file.stat()

    def add_model(self, path: str) -> None:
        self.add(path)
        for weights in Path(path).parent.glob("*.ptd"):
            self.add(weights)

    def require_unchanged(self) -> None:
        """A mapping outlives its file's removal or replacement, but not writes to it."""
        for file, then in self._seen.items():
            now = file.stat() if file.is_file() else then
            is_written = (now.st_mtime_ns, now.st_size) != (then.st_mtime_ns, then.st_size)
            if is_written and os.path.samestat(now, then):
                raise Error(f"{file} has changed since it was compiled; compile it again")
