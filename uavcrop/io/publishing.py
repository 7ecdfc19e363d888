"""Put a new file and its parts in place of the old ones: all of them, or none.

The old files are first moved into the scratch folder, and only then are the new ones moved out of
it. Every move can be undone. The main file leaves first and comes last, so a mix of old and new
parts never opens. A marker says which of the two phases a killed run was in.
"""

from contextlib import ExitStack, suppress
from pathlib import Path

from uavcrop.io.sidecars import companions, read_record, record_file
from uavcrop.runtime.errors import OutputError
from uavcrop.runtime.moving import FileInUse, move, move_undoably

NEW_FOLDER = "new"
OLD_FOLDER = "old"
REMOVING_MARKER = "removing"
PLACING_MARKER = "placing"


def publish(
    scratch: Path, target: Path, undo: ExitStack, *, overwrite: bool, is_last: bool
) -> None:
    """Move what was written for an output to its place.

    Args:
        scratch: The output's scratch folder.
        target: The output.
        undo: Brings the old files back when it unwinds.
        overwrite: Whether files that exist are replaced.
        is_last: Whether nothing that could fail comes after this.
    """
    new_files = sorted((scratch / NEW_FOLDER).iterdir())
    new_files.sort(key=lambda path: path.suffix.lower() == target.suffix.lower())
    if not overwrite:
        new_files = [path for path in new_files if not target.with_name(path.name).exists()]
    places = [target.with_name(path.name) for path in new_files]

    in_the_way = places[::-1]
    if any(path.name.lower() == target.name.lower() for path in new_files):
        in_the_way = [target, *_stale_with(target), *in_the_way]
    old_files = [path for path in dict.fromkeys(in_the_way) if path.is_file()]

    if is_last and places == [target] and old_files in ([], [target]):
        _move_or_name(new_files[0], target, target)  # one renaming is whole by itself
        return

    marker = scratch / REMOVING_MARKER
    marker.touch()
    (scratch / OLD_FOLDER).mkdir()
    undo.callback(_rescue_old_files, scratch, target)
    for path in old_files:
        with suppress(FileNotFoundError):  # where letter case does not count, it was listed twice
            _move_or_name(path, scratch / OLD_FOLDER / path.name, path, undo)
    move_undoably(marker, scratch / PLACING_MARKER, undo)
    for path, place in zip(new_files, places, strict=True):
        _move_or_name(path, place, place, undo)


def recover(scratch: Path) -> None:
    """Make an output whole again, if the run that left this folder was killed while publishing.

    Args:
        scratch: An abandoned scratch folder.
    """
    if (scratch / REMOVING_MARKER).exists():
        files = list((scratch / OLD_FOLDER).glob("*"))
    elif (scratch / PLACING_MARKER).exists():
        files = list((scratch / NEW_FOLDER).glob("*"))
    else:
        return
    if any(scratch.with_name(path.name).exists() for path in files):
        return  # someone has written that output since
    for path in sorted(files, key=lambda path: path.suffix.lower() == ".shp"):
        move(path, scratch.with_name(path.name))


def _stale_with(target: Path) -> list[Path]:
    """Indexes, statistics, journals and our record must not outlive the file that they describe."""
    stale = companions(target)
    if read_record(target):
        return stale
    # A file of that name is the user's, and misleads nobody.
    return [path for path in stale if path != record_file(target)]


def _move_or_name(
    source: Path, destination: Path, users_path: Path, undo: ExitStack | None = None
) -> None:
    try:
        if undo:
            move_undoably(source, destination, undo)
        else:
            move(source, destination)
    except PermissionError as error:
        raise FileInUse.at(users_path) from error


def _rescue_old_files(scratch: Path, target: Path) -> None:
    """Those that could not be moved back would be deleted with the scratch folder."""
    stranded = list((scratch / OLD_FOLDER).iterdir())
    if not stranded:
        return
    refuge = target.with_name(f"earlier-{scratch.name.rpartition('-')[2]}")
    refuge.mkdir()
    for path in stranded:
        move(path, refuge / path.name)
    raise OutputError(
        f"{target} was opened by another program while it was being replaced. Its earlier files "
        f"are in {refuge}. Close it, and run the command again."
    )
