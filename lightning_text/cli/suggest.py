"""`lt-run suggest`: the rows that are most worth labelling next."""

from lightning_text.cli.arguments import CommandParser, boolean, column, columns
from lightning_text.cli.inputs import positive


def main(argv: list[str]) -> None:
    parser = CommandParser("suggest", "Choose rows to label: those that a classifier is least sure of, and varied.")
    add = parser.add_argument
    add("--ckpt_path", required=True, metavar="RUN", help="a run folder or a checkpoint")
    add("--input", required=True, metavar="FILE", help="unlabelled text, as `predict --input` takes it")
    add("--count", type=positive, default=100, metavar="N", help="how many rows to choose (default 100)")
    add("--output", required=True, metavar="FILE", help="a new .csv or .tsv file, with an empty label to fill in")
    add("--data.text_column", dest="text_column", type=columns, metavar="C", help="name or position of the text")
    add("--data.pair_column", dest="pair_column", type=column, metavar="C", help="name or position of the second text")
    add("--data.encoding", dest="encoding", metavar="E", help="the file's encoding, if it is not found by itself")
    add("--device", default="cpu", metavar="D", help="cpu (the default), cuda, cuda:N, or auto")
    meaning = "import a model class of another package that the run names"
    add("--trust", type=boolean, nargs="?", const=True, default=False, metavar="true|false", help=meaning)
    options = vars(parser.parse_args(argv))

    from lightning_text.inference.suggesting import suggest
    from lightning_text.ops.kernels import tune_process

    tune_process()
    suggest(options.pop("ckpt_path"), options.pop("input"), **options)
