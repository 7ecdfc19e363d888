"""Rasters at addresses, against a server on loopback."""

import logging
import pickle
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from affine import Affine
from scipy import ndimage

from tests.builders import (
    FIVE,
    NORTH,
    WEST,
    crop_field,
    plot,
    reflectance,
    transform,
    write_cloud,
    write_raster,
    write_vector,
)
from tests.io import range_server
from uavcrop.io.imagery.image import open_image
from uavcrop.io.paths import as_path
from uavcrop.io.remote import exists, fingerprint
from uavcrop.runtime.errors import InputError

SCENE = reflectance(100, 100)


@dataclass
class Server:
    folder: Path
    host: str

    def plain(self, name):
        return f"http://{self.host}/plain/{name}"

    def signed(self, name):
        return f"http://{self.host}/signed/{name}?{range_server.SIGNATURE}"

    def s3(self, name):
        return f"s3://bucket/{name}"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """In a process of its own, since GDAL may hold the GIL while it waits for an answer."""
    folder = tmp_path_factory.mktemp("served")
    relief = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(100, 100)), 1)
    ground = np.float32(1300 + 0.01 * relief)
    write_raster(folder / "2022-06-14" / "my field.tif", SCENE, FIVE)
    write_raster(folder / "a.tif", SCENE * np.float32(1 + relief), FIVE)
    write_raster(folder / "thermal.tif", np.float32(20 + relief))
    write_raster(folder / "chm.tif", np.float32(0.1 * abs(relief)))
    write_raster(folder / "dtm.tif", ground)
    write_raster(folder / "dsm.tif", ground)
    write_raster(folder / "mask.tif", np.uint8(np.indices((100, 100))[0] > 20))
    command = [sys.executable, range_server.__file__, folder]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process,
        pytest.MonkeyPatch.context() as patch,
    ):
        host = f"127.0.0.1:{int(process.stdout.readline())}"
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setenv("AWS_S3_ENDPOINT", host)
        patch.setenv("AWS_NO_SIGN_REQUEST", "YES")
        patch.setenv("AWS_HTTPS", "NO")
        patch.setenv("AWS_VIRTUAL_HOSTING", "FALSE")
        yield Server(folder, host)
        process.terminate()


def pixels(source):
    image = open_image(source)
    return image.read(image.grid, FIVE)


def assert_no_secret(folder, *texts):
    assert not any("secret" in text for text in texts)
    assert not [file for file in folder.rglob("*.*") if b"secret" in file.read_bytes()]


def test_an_address_shows_no_secret_but_keeps_it():
    path = as_path("HTTPS://me:secret@127.0.0.1/a/b%20c.tif?sig=secret/1")
    assert (str(path), path.name, path.suffix) == ("https://127.0.0.1/a/b c.tif", "b c.tif", ".tif")
    assert "secret" not in f"{path!r} {path.parent} {Path(path)}"
    assert pickle.loads(pickle.dumps(path)).address == path.address
    assert as_path("https://127.0.0.1/get?id=1") != as_path("https://127.0.0.1/get?id=2")
    assert as_path(Path("s3://bucket/a.tif")) == as_path("/vsis3/bucket/a.tif")


@pytest.mark.parametrize("kind", ["plain", "signed", "s3"])
def test_an_image_reads_as_the_file_does(server, kind):
    address = getattr(server, kind)
    np.testing.assert_array_equal(pixels(address("2022-06-14/my field.tif")), SCENE)
    assert str(open_image(address("2022-06-14/my field.tif")).flight_date()) == "2022-06-14"
    assert exists(as_path(address("a.tif"))) and not exists(as_path(address("absent.tif")))


@pytest.mark.parametrize("kind", ["plain", "signed", "s3"])
def test_a_file_that_changes_is_noticed(server, kind):
    file = write_raster(server.folder / "changing.tif", SCENE, FIVE)
    path = as_path(getattr(server, kind)(file.name))
    before = fingerprint(path)
    assert before.size == file.stat().st_size and fingerprint(path) == before
    pixels(path)
    write_raster(file, SCENE / 2, FIVE)
    np.testing.assert_array_equal(pixels(path), SCENE / 2)
    assert fingerprint(path) != before


def test_blocks_on_a_server(server):
    for col in (0, 50):
        place = transform() @ Affine.translation(col, 0)
        write_raster(
            server.folder / f"{col}.tif", SCENE[..., col : col + 50], FIVE, transform=place
        )
    np.testing.assert_array_equal(pixels([server.signed("0.tif"), server.signed("50.tif")]), SCENE)


def test_failures_do_not_show_the_signature(server, caplog):
    whole = (server.folder / "a.tif").read_bytes()
    (server.folder / "short.tif").write_bytes(whole[: len(whole) // 2])
    (server.folder / "text.tif").write_text("Please log in.")
    addresses = [server.signed(name) for name in ("absent.tif", "short.tif", "text.tif")]
    caplog.set_level(logging.INFO)
    for address in (*addresses, server.signed("a.tif") + "-expired"):
        with pytest.raises(InputError, match=r"signed/\w+\.tif ") as caught:
            pixels(address)
        assert "secret" not in f"{caught.value} {caught.value.__cause__} {caplog.text}"


def test_a_busy_server_is_asked_again_and_a_cut_reply_is_no_picture(server, monkeypatch):
    monkeypatch.setenv("GDAL_HTTP_RETRY_DELAY", "0.01")
    busy = pixels(f"http://{server.host}/busy/a.tif")
    np.testing.assert_array_equal(busy, pixels(server.folder / "a.tif"))
    with pytest.raises(InputError, match="cannot be read"):
        pixels(f"http://{server.host}/cut/a.tif")


def test_an_output_cannot_be_an_address(cli, server):
    words = ("features", server.folder / "a.tif", "--stack", server.plain("s.tif"))
    assert "on a server" in cli.refuses(*words)


@pytest.mark.parametrize(
    "line",
    [
        "info @a",
        "features @a --parcels p.gpkg --extra height=@chm -o t.csv",
        "farmland @a --thermal @thermal --chm @chm --preset may -o m.tif",
        "segment @a --mask @mask --method mrs -o s.gpkg",
        "sweep @a --mask @mask --truth p.gpkg --method mrs --vary mrs-scale=50 -o s.csv",
        "register @a --to @a -o r.tif",
        "chm --dsm @dsm --dtm @dtm -o c.tif",
        "chm c.laz --dtm @dtm -o c.tif",
        "assess @mask --truth @mask",
    ],
)
def test_every_command_takes_addresses(cli, server, tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    write_vector(tmp_path / "p.gpkg", [plot(0, 30, 50, 90)])
    write_cloud(tmp_path / "c.laz", *crop_field(0.5, lambda x, y: 1300 + 0 * x, density=20))
    words = []
    for word in line.split():
        start, is_remote, name = word.partition("@")
        words.append(start + server.signed(f"{name}.tif") if is_remote else word)
    result = cli.invoke(*words, "--json")
    assert result.exit_code == 0, result.stderr
    assert_no_secret(tmp_path, result.stdout, result.stderr)


def test_a_season_of_addresses_runs_and_notices_a_change(cli, server, tmp_path):
    shutil.copy(server.folder / "a.tif", server.folder / "flight.tif")
    write_vector(tmp_path / "p.gpkg", [plot(0, 0, 40, 40), plot(50, 50, 90, 90)])
    spots = {"x": [WEST + 20, WEST + 70], "y": [NORTH - 20, NORTH - 70], "crop": ["maize", "oat"]}
    pd.DataFrame(spots).to_csv(tmp_path / "s.csv", index=False)
    (tmp_path / "season.toml").write_text(f"""
        samples = "s.csv"
        parcels = "p.gpkg"
        [[flight]]
        date = 2022-06-14
        image = "{server.signed("flight.tif")}"
        thermal = "{server.s3("thermal.tif")}"
        chm = "{server.signed("chm.tif")}"
    """)
    words = ("run", tmp_path / "season.toml", "-o", tmp_path / "out")
    result = cli.invoke(*words, "--json")
    assert result.exit_code == 0, result.stderr
    assert_no_secret(tmp_path / "out", result.stdout, result.stderr)
    table = tmp_path / "out" / "2022-06-14" / "features.parquet"
    written = table.stat().st_mtime_ns
    cli(*words)
    assert table.stat().st_mtime_ns == written
    write_raster(server.folder / "flight.tif", SCENE, FIVE)
    assert "--overwrite" in cli.refuses(*words)
