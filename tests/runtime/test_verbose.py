"""The progress bar."""

import re

import pytest
from helpers import assert_same_model, both_presets, make_table, small
from joblib import parallel_config

from sktransformer.inspection import summary


@both_presets
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_the_bar_shows_loss_and_time_left_and_changes_nothing(preset, n_jobs, capsys):
    X, y = make_table()
    silent = small(preset).fit(X, y)
    assert capsys.readouterr() == ("", "")
    with parallel_config("threading"):
        verbose = small(preset, verbose=1, n_jobs=n_jobs).fit(X, y)
    out, err = capsys.readouterr()
    err, reading = err.split("\n", 1)
    assert out == "" and reading == f"{summary(verbose)}\n"
    bars = re.findall(r"(\d+)%  loss \d+\.\d+ .* (?:0:00:\d\d|\?) left", err.replace("\r", "\n"))
    percentages = list(map(int, bars))
    assert percentages == sorted(percentages)
    assert percentages[0] < percentages[-1] == 100
    assert "? left" in err.split("\r")[1] and err.rstrip().endswith("0:00:00 left")
    assert_same_model(verbose, silent)
