"""Windows' rules for files, imitated on Linux.

- A file cannot be renamed, replaced or deleted while any program has it open or mapped into memory,
  and nor can a folder around it.
- `os.rename` does not replace a file, and a read-only file is not deleted.
- Text is cp1252 unless an encoding is named.

Only Python's own calls are seen. Those that GDAL and SQLite make in C are not.
"""

import errno
import io
import os
import re
import shutil
import stat
from contextlib import suppress
from pathlib import Path


def files_open_here(place):
    """Those at or under a path that this process has open or mapped."""
    names = []
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            names.append(str(descriptor.readlink()))
    maps = Path("/proc/self/maps").read_text("utf-8")
    names += re.findall(re.escape(place) + ".*", maps)
    # On Windows, filelock closes its file before it deletes it.
    return [name for name in within(place, names) if not name.endswith(".lock")]


def within(place, names):
    return [name for name in names if name == place or name.startswith(place + os.sep)]


class Windows:
    def __init__(self, monkeypatch):
        self.held = set()
        """The files that another program has open."""
        self.own_faults = []
        """The files that this process tried to move or delete while it had them open."""
        self.before_move = lambda source, destination: None
        self._replace = os.replace
        self._unlink = os.unlink
        monkeypatch.setattr(os, "replace", self.replace)
        monkeypatch.setattr(os, "rename", self.rename)
        monkeypatch.setattr(os, "unlink", self.unlink)
        monkeypatch.setattr(os, "remove", self.unlink)
        monkeypatch.setattr(shutil, "rmtree", self.rmtree)
        monkeypatch.setattr(io, "text_encoding", lambda encoding, *_: encoding or "cp1252")

    def hold(self, path):
        self.held.add(os.path.realpath(path))

    def replace(self, source, destination):
        self.before_move(Path(source), Path(destination))
        self._require_closed(source, destination)
        self._replace(source, destination)

    def rename(self, source, destination):
        if source != destination and Path(destination).exists():
            raise FileExistsError(errno.EEXIST, "The file already exists", str(destination))
        self._require_closed(source)
        self._replace(source, destination)

    def unlink(self, path, *, dir_fd=None):
        if dir_fd is None:
            self._require_closed(path)
            if not Path(path).lstat().st_mode & stat.S_IWUSR:
                raise PermissionError(errno.EACCES, "Access is denied", str(path))
        self._unlink(path, dir_fd=dir_fd)

    def rmtree(self, folder, ignore_errors=False, **_):
        for path in [*sorted(Path(folder).rglob("*"), reverse=True), Path(folder)]:
            try:
                path.rmdir() if path.is_dir() else path.unlink()
            except OSError:
                if not ignore_errors:
                    raise

    def _require_closed(self, *paths):
        for path in map(os.path.realpath, paths):
            ours = files_open_here(path)
            self.own_faults += ours
            if ours or within(path, self.held):
                raise PermissionError(errno.EACCES, "The file is being used by a process", path)
