"""`lt-run predict`: one output for each input row, in order."""

import logging
import sys

from lightning_text.cli.inputs import Parser, input_rows, output_path, positive
from lightning_text.errors import UserError

log = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    parser = Parser(
        "predict", "Label new text with a trained run or an exported bundle, or rank each question's candidate answers."
    )
    parser.add_argument(
        "--output", metavar="FILE", help="a .jsonl, .csv or .tsv file; by default, JSON Lines to stdout"
    )
    parser.add_argument("--batch_size", type=positive, default=256, metavar="N", help="the most rows scored at once")
    parser.add_argument("--top_k", type=positive, metavar="K", help="give only the K highest probabilities, best first")
    options = parser.options(argv)

    from lightning_text.readers.table import count
    from lightning_text.runtime import output

    path = output_path(options, output.SUFFIXES)  # Before the slow import of torch

    from lightning_text.inference.loading import load
    from lightning_text.runtime.stream import predict_rows

    predictor = load(options.ckpt_path, trust=options.trust, device=options.device, batch_size=options.batch_size)
    if "torch" in sys.modules:  # A run, not a bundle
        from lightning_text.ops.kernels import tune_process

        tune_process()
    if options.top_k and not predictor.decoder.gives_probabilities:
        raise UserError(f"{options.ckpt_path} gives one number for each row, not probabilities. Remove --top_k.")
    chunks = predict_rows(predictor, input_rows(options, predictor), options.top_k)
    if path is None:
        output.write_json_lines(chunks, sys.stdout)
    else:
        log.info("Wrote %s to %s.", count(output.write_file(chunks, path, ranked=bool(options.top_k)), "row"), path)
