"""Outputs appear whole or not at all: each is written in a hidden folder, then moved into place."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from uavcrop.io.geopackage import holds_other_layers, replace_layer, require_unlocked
from uavcrop.io.paths import is_remote, require_valid_name
from uavcrop.io.publishing import NEW_FOLDER, publish
from uavcrop.io.scratch import claimed
from uavcrop.io.sidecars import companions, read_record, record_file, with_sidecars
from uavcrop.runtime.errors import OutputError, require
from uavcrop.runtime.moving import move, require_movable

LAYER_FILE = "layer.gpkg"
"""In a scratch folder, the new layer for a GeoPackage that holds others."""


class Staging:
    """Where a command writes until it has finished."""

    def __init__(self, folders: dict[Path, Path]) -> None:
        self._folders = folders

    def __getitem__(self, output: Path) -> Path:
        """The path to write in place of an output. Files written beside it are published too."""
        return self._folders[output] / NEW_FOLDER / output.name

    @property
    def scratch(self) -> Path:
        """A folder for working files, on the same disk as the main output."""
        return next(iter(self._folders.values()))


@contextmanager
def staged(
    outputs: Iterable[Path | None], inputs: Iterable[Path | None] = (), *, overwrite: bool
) -> Iterator[Staging]:
    """Check and claim the outputs at once, and publish them if the block ends without an error.

    Args:
        outputs: The files to write, the main one first.
        inputs: The files that are read, which are never replaced.
        overwrite: Whether to replace outputs that exist. Of a GeoPackage, that is only the layer
            named after the file.
    """
    targets = [path for path in outputs if path]
    inputs = list(inputs)
    check_outputs(targets, inputs, overwrite=overwrite)
    try:
        with ExitStack() as stack:
            folders = {target: stack.enter_context(claimed(target)) for target in targets}
            staging = Staging(folders)
            for target in targets:
                staging[target].parent.mkdir()
            # Claiming may have brought back an output that a killed run was replacing.
            check_outputs(targets, inputs, overwrite=overwrite)
            require_replaceable(targets)
            yield staging

            check_outputs(targets, inputs, overwrite=overwrite)  # files may have come meanwhile
            require_replaceable(targets)
            _publish_all(staging, folders, overwrite=overwrite)
    except OSError as error:
        cause = error.strerror or error.__cause__ or error
        raise OutputError(
            f"{targets[0]} could not be written: {cause}. "
            "Check the folder's free space and permissions. Earlier results are untouched."
        ) from error


def check_outputs(
    outputs: Collection[Path], inputs: Iterable[Path | None], *, overwrite: bool
) -> None:
    """Raise an error unless every output may be written.

    Args:
        outputs: The files to write.
        inputs: The files that are read, which are never replaced.
        overwrite: Whether to replace outputs that exist.
    """
    distinct = {path.resolve() for path in outputs}
    require(
        len(distinct) == len(outputs),
        f"Two outputs have the same name among {', '.join(map(str, outputs))}. Rename one.",
    )
    owners = _input_parts(inputs)
    for output in outputs:
        if is_remote(output):
            raise OutputError(f"{output} is on a server. Write to this computer, and upload that.")
        require_valid_name(output)
        if output.is_dir():
            raise OutputError(f"{output} is a folder. Name a file to write.")
        taken = _files_of(output)
        _require_apart(output, taken, owners)
        if not output.exists() and read_record(output):
            # Our own record of a file that the user has deleted is in nobody's way.
            taken = [path for path in taken if path != record_file(output)]
        if taken and not overwrite:
            raise OutputError(f"{taken[0]} exists. Use --overwrite to replace it.")


def require_replaceable(outputs: Iterable[Path]) -> None:
    """Raise an error if another program holds a file that writing these outputs would replace.

    Args:
        outputs: The files to write.
    """
    for output in outputs:
        if not holds_other_layers(output):  # SQLite can change such a file while it is open
            require_movable(_files_of(output))


def require_suffix(path: Path | None, suffixes: Collection[str]) -> None:
    """Raise an error unless an output's name asks for a format that can be written.

    Args:
        path: The output, or None if it was not asked for.
        suffixes: Those of the formats, in lower case.
    """
    require(
        path is None or path.suffix.lower() in suffixes,
        f"{path} cannot be written in that format. End its name with {' or '.join(suffixes)}.",
    )


def _files_of(path: Path) -> list[Path]:
    """The file and its companions, as far as they exist."""
    return [file for file in [path, *companions(path)] if file.exists()]


def _identity(path: Path) -> Hashable:
    """What is the same for every name and link of one file."""
    status = path.stat()
    if status.st_ino:
        return status.st_dev, status.st_ino
    return path.resolve()  # some network and cloud drives on Windows give every file the number 0


def _input_parts(inputs: Iterable[Path | None]) -> dict[Hashable, Path]:
    """The input that each existing file belongs to, by the file's identity."""
    owners: dict[Hashable, Path] = {}
    sources = [path for path in inputs if path and path.exists()]
    for source in sources:
        parts = [source]
        if source.is_file():
            parts += companions(source)
            # A .prj beside a shapefile of the same name is that shapefile's, and not a raster's.
            parts += [
                part
                for part in with_sidecars(source)
                if part.suffix.lower() != ".prj" or not part.with_suffix(".shp").exists()
            ]
        owners |= {_identity(part): source for part in parts}
    return owners


def _require_apart(output: Path, taken: list[Path], owners: dict[Hashable, Path]) -> None:
    """Refuse an output that would replace an input or one of its parts."""
    for path in taken:
        source = owners.get(_identity(path))
        if source is None:
            continue
        if path == output and _identity(source) == _identity(output):
            raise OutputError(f"{output} is also an input. Choose another output.")
        raise OutputError(
            f"Writing {output} would replace {path}, which belongs to the input {source}. "
            "Choose another output."
        )


def _publish_all(staging: Staging, folders: dict[Path, Path], *, overwrite: bool) -> None:
    """Replace every output, or none."""
    layered = [path for path in folders if staging[path].exists() and holds_other_layers(path)]
    layers = {path: folders[path] / LAYER_FILE for path in layered}
    for target, layer in layers.items():
        require_unlocked(target)
        move(staging[target], layer)

    main_output = next(iter(folders), None)
    with ExitStack() as undo:
        for target in reversed(folders):  # the main output comes last and marks the end
            is_last = target == main_output and not layers
            publish(folders[target], target, undo, overwrite=overwrite, is_last=is_last)
        # Moves can be undone and this cannot, so it goes after them.
        for target, layer in layers.items():
            replace_layer(layer, target, folders[target])
        undo.pop_all()
