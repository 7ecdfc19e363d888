"""One table of the season file, read into options, with mistakes named in the file's own terms."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from uavcrop.io.paths import as_path, is_remote
from uavcrop.runtime.errors import InputError
from uavcrop.runtime.options import Option, OptionError, Options, options_of
from uavcrop.season.options import ALIASES, REQUIRED, Keys

PASTED_AROUND_PATHS = ' "\u00a0\u202a\u202c'
"""Spaces, a second pair of quotes, and the invisible marks of Windows' file properties."""

Model = TypeVar("Model", bound=Options)


class TomlTable:
    """The keys and values of one table, as the user typed them."""

    def __init__(
        self,
        typed: Any,
        keys: Sequence[Keys],
        file: Path,
        place: str = "",
        inner_tables: Collection[str] = (),
    ) -> None:
        """
        Args:
            typed: The table as TOML gives it. A bare path stands for a table with only `file`.
            keys: The options that the table takes.
            file: The season file. Paths are relative to its folder.
            place: Which table this is, for messages.
            inner_tables: The names of tables that it may hold besides.
        """
        self._keys = {part.model: part for part in keys}
        self._folder = file.parent
        self._subject = f"{file}: {place}" if place else str(file)
        known = [option.key for part in keys for option in part.options] + list(inner_tables)
        if isinstance(typed, str) and "file" in known:
            typed = {"file": typed}
        if not isinstance(typed, dict):
            raise self.mistake("This must be a table, with keys and values.")
        self.values = self._under_known_keys(typed, known)

    def given(self, model: type[Options]) -> dict[str, Any]:
        """The checked values that the table sets for this model, by the name of their field."""
        given = {}
        for option in self._keys[model].options:
            if option.key in self.values:
                given[option.name] = self._checked(option, self.values[option.key])
        return given

    def read(self, model: type[Model], **otherwise: Any) -> Model:
        """The table's options for one model. `otherwise` fills in what the table does not set."""
        values = dict(self._keys[model].defaults) | otherwise | self.given(model)
        for option in options_of(model):
            if option.unset == REQUIRED and not values.get(option.name):
                raise self.mistake(f"`{option.key}` is required.")
        try:
            return model(**values)
        except InputError as error:
            raise self.mistake(str(error)) from error

    def mistake(self, sentence: str) -> InputError:
        """An error that says which table of which file is meant."""
        return InputError(f"{self._subject}: {sentence}")

    def _under_known_keys(self, typed: dict[str, Any], known: list[str]) -> dict[str, Any]:
        """Letter case and hyphens in keys do not matter."""
        values = {}
        for spelling, value in typed.items():
            key = spelling.strip().lower().replace("-", "_")
            key = ALIASES.get(key, key)
            if key not in known:
                close = difflib.get_close_matches(key, known, 1)
                hint = f"Did you mean `{close[0]}`?" if close else f"Use {', '.join(known)}."
                raise self.mistake(f"There is no key `{spelling}`. {hint}")
            if key in values:
                raise self.mistake(f"`{key}` is given twice.")
            values[key] = value
        return values

    def _checked(self, option: Option, value: Any) -> Any:
        if Path in option.types:
            value = self._located(option, value)
        elif tuple[Path, ...] in option.types:
            several = value if isinstance(value, list) else [value]
            value = [self._located(option, item) for item in several]
        elif isinstance(value, str) and option.choices:
            value = unicodedata.normalize("NFKC", value)  # Chinese keyboards type wide letters
        elif option.key == "name" and isinstance(value, str):
            value = unicodedata.normalize("NFC", value)  # fonts draw macOS's loose accents badly
        try:
            return option.checked(value)
        except OptionError as error:
            raise self.mistake(f"`{option.key}` {error.problem}.") from error

    def _located(self, option: Option, text: Any) -> Path:
        if not isinstance(text, str) or not text.strip(PASTED_AROUND_PATHS):
            raise self.mistake(f"`{option.key}` must be a path in quotes.")
        text = text.strip(PASTED_AROUND_PATHS)
        if is_remote(text):
            return as_path(text)
        if re.search(r"[\x00-\x1f]", text):
            raise self.mistake(
                f"{text!r} does not exist, whether or not its backslashes part folders. "
                "Paths are relative to the season file."
            )
        path = self._folder / Path(text.replace("\\", "/")).expanduser()
        if not path.exists():
            if PureWindowsPath(text).drive:
                raise self.mistake(f"{text} does not exist on this computer. Check the path.")
            raise self.mistake(f"{path} does not exist. Paths are relative to the season file.")
        return path
