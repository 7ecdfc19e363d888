import ast
import configparser
import inspect
import re
import shutil
import subprocess
import sys
import sysconfig

from tests.conftest import ROOT
from uavcrop import api

STAGES = {
    *("canopy", "register", "farmland", "parcels"),
    *("features", "crops", "trials", "simulate"),
}
LAYERS = [
    *({"api"}, {"info"}, {"season"}, {"products"}, {"survey"}, STAGES),
    *({"accuracy", "learning", "drawing"}, {"samples"}, {"io"}, {"geo", "vocabulary"}, {"runtime"}),
]
"""From the top down. A module imports its own package, and those below."""


def python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        check=True,
        **options,
    )


def test_help_imports_nothing_heavy():
    imported = python("-X", "importtime", "-m", "uavcrop_cli", "--help").stderr
    assert not re.search(r"\| +(torch|numba|rasterio|numpy|pydantic)$", imported, re.MULTILINE)


def test_setup_lists_every_package():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    found = {
        ".".join(path.parent.relative_to(ROOT).parts)
        for path in (ROOT / "uavcrop").rglob("__init__.py")
    }
    assert set(setup["options"]["packages"].split()) == found | {"uavcrop_cli"}


def imported_packages(path):
    """Wherever the import stands, also inside a function."""
    names = []
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("uavcrop.")} - {"__version__"}


def test_imports_run_down_the_layers():
    depth = {package: number for number, layer in enumerate(LAYERS) for package in layer}
    for path in (ROOT / "uavcrop").rglob("*.py"):
        own = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for package in imported_packages(path) - {own}:
            assert depth[package] > depth[own], f"{path} imports {package}"


def test_geo_opens_no_file():
    for path in (ROOT / "uavcrop" / "geo").glob("*.py"):
        assert not re.search(r"\bopen\(|read_file|pathlib", path.read_text("utf-8")), path


def test_every_parameter_of_the_api_is_documented():
    for name in api.__all__:
        function = getattr(api, name)
        if inspect.isfunction(function):
            for parameter in inspect.signature(function).parameters:
                assert f"{parameter}:" in function.__doc__, f"{name} does not explain {parameter}"


def test_the_wheel_works_away_from_the_checkout(season, tmp_path):
    """Its dependencies are borrowed from this environment, but not the editable install."""
    source = tmp_path / "source"
    leftovers = shutil.ignore_patterns(
        ".*", "sample_data", "demo", "build", "*.egg-info", "__pycache__"
    )
    shutil.copytree(ROOT, source, ignore=leftovers)
    packaged = [path.relative_to(source) for path in source.glob("uavcrop/**/*.*")]
    python("-m", "build", "--wheel", "--outdir", tmp_path, source)
    shutil.rmtree(source)

    environment = tmp_path / "env"
    python("-m", "venv", "--without-pip", environment)
    python("-m", "pip", "--python", environment, "install", "--no-deps", *tmp_path.glob("*.whl"))
    installed = next(environment.glob("lib/*/site-packages"))
    (installed / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert [path for path in packaged if not (installed / path).exists()] == []

    (tmp_path / "season.toml").write_text(
        f"samples = '{season}/samples.csv'\nparcels = '{season}/truth.gpkg'\n"
        f"[[flight]]\ndate = 2022-07-20\nimage = '{season}/2022-07-20/bands.tif'\n"
        "[features]\nonly = 'indices'"
    )
    command = [environment / "bin" / "uavcrop", "run", "season.toml", "-o", "out"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "out" / "report.html").exists()
