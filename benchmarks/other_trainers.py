"""Training against transformers' Trainer."""

import tempfile
import time
from typing import Any

from benchmarks.training import WARM_UP, Case, peak_mb
from lightning_text.data.corpus import Source
from lightning_text.data.sources import load_corpus

BERT = Case("bert_small", "sst2", 32, None, vectors=None)


def transformers_trainer(seconds: int, seed: int, bf16: bool) -> dict[str, float]:
    """Its defaults, with batches padded to their longest row. Tokenising is off the clock."""
    import transformers

    encoder, rows = BERT.our_model().options.encoder, load_corpus(Source(BERT.dataset)).splits["train"].to_pylist()
    tokenizer, ends = transformers.AutoTokenizer.from_pretrained(encoder), []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, **others: Any) -> None:
            if state.global_step >= WARM_UP:
                ends.append(time.perf_counter())
                control.should_training_stop = ends[-1] - ends[0] > seconds

    with tempfile.TemporaryDirectory() as folder:
        settings = {"per_device_train_batch_size": BERT.batch_size, "bf16": bf16, "use_cpu": True, "seed": seed}
        transformers.Trainer(
            transformers.AutoModelForSequenceClassification.from_pretrained(encoder),
            transformers.TrainingArguments(folder, save_strategy="no", report_to="none", disable_tqdm=True, **settings),
            train_dataset=[dict(tokenizer(row["text"])) | {"label": row["label"]} for row in rows],
            processing_class=tokenizer,
            callbacks=[Clock()],
        ).train()
    return {"rows_per_s": BERT.batch_size * (len(ends) - 1) / (ends[-1] - ends[0]), "peak_mb": peak_mb()}
