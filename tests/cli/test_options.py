"""One definition gives the flag, its help and its checks."""

from dataclasses import FrozenInstanceError, replace

import pytest

from uavcrop import api


def help_of(cli, command):
    return " ".join(cli.invoke(command, "--help").stdout.split())


def test_help_gives_the_unit_the_limits_and_the_default(cli):
    assert "no parcels of their own. [m; at least 0; default: 4]" in help_of(cli, "segment")
    assert "--unknown / --no-unknown" in help_of(cli, "classify")


def test_no_commands_summary_is_cut_short(cli):
    listed = cli.invoke("--help").stdout.partition("Commands:")[2]
    assert "vlm-eval" in listed and "..." not in listed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["segment", "--min-width", -1], "--min-width must be at least 0, not -1"),
        (["segment", "--res", "nan"], "--res must be a number, not nan"),
        (["segment", "--crop-n-layers", 2], "--crop-n-layers needs --preset paper"),
        (["classify", "--top", "some"], "--top must be a whole number, all or auto, not 'some'"),
        (["features", "--window", "3x"], "--window must be like N|ROWSxCOLS"),
        (["features", "--window", 4], "--window takes odd sides"),
        (["compare", "--classifiers", "rf,tree"], "--classifiers must be like rf,svm,cnn"),
    ],
)
def test_a_wrong_value_is_named_before_any_file_is_opened(cli, tmp_path, words, message):
    assert message in cli.refuses(*words, "missing.tif", "-o", tmp_path / "out")


def test_options_are_frozen_dataclasses_that_convert_and_check_their_values():
    options = api.FeatureOptions(32, window="5x7", only="ndvi, evi")
    assert (options.levels, options.window, options.only) == (32, (5, 7), ("ndvi", "evi"))
    assert replace(api.ModelOptions(), kind="SVM", top="10") == api.ModelOptions("svm", 10)
    with pytest.raises(api.InputError, match="--levels must be from 2 to 256"):
        replace(options, levels=1)
    with pytest.raises(FrozenInstanceError):
        options.levels = 8
