"""Running the leaderboard's recorded commands again."""

import json

import pytest

from benchmarks.leaderboard import repeat, results
from tests.support import write_tiny


def test_every_recorded_command_gives_the_arguments_of_each_seed():
    for row in (row for rows in results.tables().values() for row in rows):
        seeds = list(repeat.recorded_scores(row))
        assert len(seeds) == int(row["seeds"])
        argv = repeat.arguments(row, seeds[-1])
        assert (argv[0], argv[-2:]) == ("--config", ["--seed_everything", seeds[-1]]), row["command"]


@pytest.mark.slow
def test_it_sets_new_scores_beside_recorded_ones_and_fails_with_a_run(tmp_path, monkeypatch, capsys):
    data, output = write_tiny("classification", tmp_path)["dataset"], tmp_path / "repeated.json"

    def row(model, options=""):
        fit = f"lt-run fit --config configs/majority.yaml --data.dataset={data} --wandb=false {options}"
        command = f"for seed in 0 1; do {fit} --seed_everything $seed; done"
        basis = {"metric": "accuracy", "every_seed": "0:0.2 1:0.3", "teacher": "", "baseline": "False"}
        return basis | {"model": model, "command": command}

    monkeypatch.setattr(results, "tables", lambda: {"tiny": [row("sound"), row("broken", "--data.batch_size=0")]})
    assert repeat.main(["tiny", f"--output={output}"]) == 1
    printed = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    assert printed == [["sound", "0.250", "0.333", "+0.083"], ["broken", "FAILED"]]
    assert list(json.loads(output.read_text())["failed"]) == ["broken 0", "broken 1"]
