"""Measure `lt-run auto` and its peers at one budget, into benchmarks/results/auto.json. Nothing is run twice."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import Any

from lightning_text.data.corpus import Source
from lightning_text.data.sources import load_corpus
from lightning_text.pretrained.coverage import ENGLISH, MULTILINGUAL
from lightning_text.store.files import write_json
from lightning_text.training.result import hardware

RESULTS = Path(__file__).parent / "results" / "auto.json"
SECONDS, FEW_SHOT = 600, "clinc_10"
PAIRS = ("sick", "wikiqa", "walmart_amazon")
CASES = ("sst2", "trec", "clinc", FEW_SHOT, *PAIRS, "wisesight")
PEERS = {"fasttext": ".venv-peers"} | {name: f".venv-peers/{name}" for name in ("model2vec", "setfit", "autointent")}
_ONLY_ON = {"setfit": (FEW_SHOT,), "autointent": ("trec", FEW_SHOT)}
_NOT_ENGLISH, _MAX_MS = ("wisesight",), {"walmart_amazon": 3}  # Its records are long.


def run_auto(data: str, seed: int, folder: Path) -> dict[str, Any]:
    argv = ["auto", f"--data.dataset={data}", f"--time={SECONDS}s", f"--seed_everything={seed}", f"--run_dir={folder}"]
    argv.append(f"--max_ms={_MAX_MS.get(data, 1)}")
    started = time.perf_counter()
    printed = _last_line([sys.executable, "-m", "lightning_text", *argv])
    found: dict[str, Any] = {"seconds": time.perf_counter() - started}
    for role in ("best", "fast"):
        model = printed[role]
        found[role] = model | {split: next(iter(model[split].values())) for split in ("val", "test")}
    return found


def run_peer(peer: str, case: str, seed: int, scratch: Path) -> dict[str, Any]:
    corpus = load_corpus(Source(case))
    rows = {
        split: [(row["text"], f"c{row['label']}") for row in table.to_pylist()]
        for split, table in corpus.splits.items()
    }
    write_json(scratch / "rows.json", rows | {"encoder": MULTILINGUAL if case in _NOT_ENGLISH else ENGLISH})
    script = Path(__file__).with_name("auto_peers.py")
    return _last_line([Path(PEERS[peer], "bin/python"), script, peer, scratch / "rows.json", SECONDS, seed])


def _last_line(argv: list[Any]) -> Any:
    return json.loads(subprocess.run(list(map(str, argv)), check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def table(results: dict[str, Any]) -> str:
    """Mean test scores, each with its milliseconds for one text and its number of seeds."""

    def cell(runs: list[dict[str, Any]]) -> str:
        if not runs:
            return "not run"
        score, speed = (fmean(run[key] for run in runs) for key in ("test", "milliseconds"))
        return f"{score:.3f} ({speed:.2g} ms; {len(runs)})"

    lines = [["Data", "`best`", "`fast`", *PEERS], ["---"] * (3 + len(PEERS))]
    for case in CASES:
        runs = {system: list(results.get(case, {}).get(system, {}).values()) for system in ("auto", *PEERS)}
        ours = (cell([run[role] for run in runs["auto"]]) for role in ("best", "fast"))
        lines.append([case, *ours, *(cell(runs[peer]) if _applies(peer, case) else "" for peer in PEERS)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _applies(system: str, case: str) -> bool:
    """The peers classify single texts. SetFit is for few rows, and AutoIntent for short queries."""
    return system == "auto" or (case not in PAIRS and case in _ONLY_ON.get(system, CASES))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.auto", description=__doc__)
    parser.add_argument("--cases", nargs="*", choices=CASES, default=CASES, help="with none, only print the table")
    parser.add_argument("--systems", nargs="+", choices=["auto", *PEERS], default=["auto", *PEERS])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--keep", type=Path, help="keep the searches' folders here")
    args = parser.parse_args()
    results = json.loads(RESULTS.read_bytes()) if RESULTS.exists() else {}
    for seed, case, system in ((s, c, y) for s in args.seeds for c in args.cases for y in args.systems):
        if not _applies(system, case) or str(seed) in results.get(case, {}).get(system, {}):
            continue
        with tempfile.TemporaryDirectory() as name:
            if system == "auto":
                found = run_auto(case, seed, Path(tempfile.mkdtemp(prefix=f"{case}-{seed}-", dir=args.keep or name)))
            else:
                found = run_peer(system, case, seed, Path(name))
        results.setdefault(case, {}).setdefault(system, {})[str(seed)] = found | {"hardware": hardware()}
        write_json(RESULTS, results)
    print(table(results))


if __name__ == "__main__":
    main()
