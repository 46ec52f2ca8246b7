"""Record finished suites in benchmarks/results/leaderboard.csv, and rewrite docs/leaderboard.md from that file."""

import argparse
import sys
from pathlib import Path

from benchmarks.leaderboard import cost_picture, page, picture, results
from lightning_text.errors import UserError
from lightning_text.store.files import write_text


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.leaderboard", description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path, help="Suite folders. Their models' rows are replaced.")
    if runs := parser.parse_args().runs:
        try:
            results.record(runs)
        except UserError as error:
            sys.exit(str(error))
    tables = results.tables()
    write_text(page.PATH, page.render(tables))
    picture.draw(tables, picture.PATH)
    cost_picture.draw(tables, cost_picture.PATH)


if __name__ == "__main__":
    main()
