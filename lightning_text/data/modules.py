"""The DataModules: a source of text in, a schema and batches out."""

from dataclasses import fields, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import pytorch_lightning as pl
import torch
import torch.nn.functional as F

from lightning_text.data.corpus import Corpus, Source
from lightning_text.data.describe import describe
from lightning_text.data.loaders import ContestLoader, EvaluationLoader, Shard, TrainLoader
from lightning_text.data.schema import Schema
from lightning_text.data.sources import load_corpus
from lightning_text.data.split import Split
from lightning_text.data.tokenized import tokenize
from lightning_text.data.vector_table import Pretrained
from lightning_text.data.vectors import Vectors, load_vectors
from lightning_text.errors import UserError
from lightning_text.options import check_options
from lightning_text.text.schema import TaskName
from lightning_text.text.vocabulary import Vocabulary

_SAMPLES: dict[str | None, str] = {"nli": "sample_nli", "qa": "sample_qa"}


class TextDataModule(pl.LightningDataModule):
    """Any dataset, with the task left to the data. The three subclasses each fix a task."""

    fixed_task: ClassVar[TaskName | None] = None

    def __init__(
        self,
        dataset: str | None = None,
        task: TaskName | None = None,
        vectors: str | None = None,
        batch_size: int = 64,
        eval_batch_size: int = 256,
        bucket: bool = True,
        tokenizer: Literal["word", "char"] = "word",
        lowercase: bool = True,
        max_length: int = 1000,
        min_count: int = 1,
        max_vocabulary: int | None = None,
        max_extra_words: int = 100_000,
        phrases: bool = False,
        val_fraction: float = 0.1,
        test_fraction: float = 0.1,
        split_seed: int = 0,
        folds: int | None = None,
        fold: int = 0,
        text_column: int | str | None = None,
        pair_column: int | str | None = None,
        label_column: int | list[int | str] | str | None = None,
        group_column: int | str | None = None,
        split_column: int | str | None = None,
        multilabel: bool | None = None,
        label_delimiter: str | None = None,
        encoding: str | None = None,
    ) -> None:
        """Load, split, tokenise and batch a dataset.

        Args:
            dataset: A catalogue name, a file, a folder, or hf:owner/name[:config]. Default: a synthetic sample.
            task: Overrides the task that the dataset or its columns imply.
            vectors: Pretrained word vectors: a file, a name such as glove.6B.300d or spacy_lg, or hf:<encoder>.
            batch_size: Rows per training step on each device; correct answers per step under a pairwise loss.
            eval_batch_size: The most rows per evaluation step.
            bucket: Put training rows of similar length in one batch.
            tokenizer: Split text into words (Chinese into characters) or into characters.
            lowercase: Ignore case in the vocabulary.
            max_length: Cut each text after this many tokens.
            min_count: Uses in train that earn a word a trained row.
            max_vocabulary: Keep only this many of the commonest training words.
            max_extra_words: The most words outside the vocabulary that keep their pretrained vector, frozen.
            phrases: Train on every labelled phrase (sst2 and sst5).
            val_fraction: The share of train carved out where there is no validation split.
            test_fraction: The share of train carved out where there is no test split.
            split_seed: Seeds the carving, apart from the training seed.
            folds: Cross-validate with this many folds.
            fold: The fold, from 0, that is the test split.
            text_column: The column of the text, premise or question, by name or position from 0.
            pair_column: The column of the hypothesis or answer.
            label_column: The label column, or a list of 0/1 columns, one per label.
            group_column: Rows with the same value here stay in one split; for QA, the question's id.
            split_column: The column that says train, val or test.
            multilabel: Whether a row may have several labels. Default: as the data shows.
            label_delimiter: What separates labels within a cell.
            encoding: The files' encoding. Default: detected.
        """
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.options: Any = self.hparams
        check_options(type(self), self.options, "data", zero=("max_extra_words", "split_seed", "fold"))
        if self.fixed_task and task not in (None, self.fixed_task):
            raise UserError(f"{type(self).__name__} is for the task '{self.fixed_task}', not '{task}'.")
        self.fallback_task: TaskName | None = None
        self.reads_vectors = True
        self._earlier: Vocabulary | None = None
        self._schema: Schema | None = None
        self._splits: dict[str, Split] = {}

    def follow(self, model: Any) -> None:
        """Take what the model decides: the task where the data does not, and its schema once it is built."""
        self.fallback_task = getattr(model, "home_task", None)
        self.reads_vectors = getattr(model, "reads_vectors", True)
        if getattr(model, "built", False) and model.schema is not self._schema:
            self._schema, self._splits = model.schema, {}
            self.__dict__.pop("corpus", None)

    def extend(self, origin: Schema) -> None:
        """Add this data's words to a trained model's vocabulary, with the vectors that the model carries."""
        self._earlier, self.pretrained = origin.vocabulary, None
        if origin.vectors and origin.extra_vectors is not None:
            # Its trained words come first and keep their own rows: these zeros only say that they have one.
            words = origin.vocabulary.words[1:] + origin.vocabulary.extra_words
            matrix = F.pad(origin.extra_vectors, (0, 0, len(origin.vocabulary) - 1, 0)).numpy()
            self.pretrained = Pretrained(Vectors(origin.vectors, words, matrix))

    def specialised(self) -> "TextDataModule":
        """The DataModule of this data's task, with what has been loaded so far."""
        modules = (ClassificationDataModule, NLIDataModule, QAMatchingDataModule)
        cls = next((module for module in modules if module.fixed_task == self.corpus.task), TextDataModule)
        module = cls(**self.options)
        module.__dict__.update(self.__dict__)
        return module

    @cached_property
    def corpus(self) -> Corpus:
        options = {field.name: self.options[field.name] for field in fields(Source) if field.name in self.options}
        task = "text" if self.fallback_task == "text" else self.fixed_task or self.options.task
        options |= {
            "dataset": self.options.dataset or _SAMPLES.get(task or self.fallback_task, "sample_sentences"),
            "task": task,
            "fallback_task": self.fallback_task,
        }
        if isinstance(options["label_column"], list):
            options["label_column"] = tuple(options["label_column"])
        if self._schema is None:
            return load_corpus(Source(**options))
        return _corpus_for(self._schema, Source(**options))

    @property
    def schema(self) -> Schema:
        """The model's schema if it has one already, else one made from the training split."""
        if self._schema is None:
            self._schema = describe(self.corpus, self.options, self.pretrained, self._earlier)
        return self._schema

    @cached_property
    def pretrained(self) -> Pretrained | None:
        return Pretrained(load_vectors(self.options.vectors)) if self.options.vectors and self.reads_vectors else None

    def split(self, name: str) -> Split:
        if not self._splits:
            schema = self.schema
            spellings, tokens = tokenize(self.corpus, schema.tokenizer)
            lexicon = schema.vocabulary.lexicon(spellings)
            for key, table in self.corpus.splits.items():
                self._splits[key] = Split.from_table(table, lexicon, tokens[key], schema)
        if name not in self._splits:
            raise UserError(f"{self.corpus.name} has no {name} split. Set --data.{name}_fraction above 0.")
        return self._splits[name]

    def prepare_data(self) -> None:
        """Fill the caches, once per machine."""
        self._follow_trainer()
        tokenize(self.corpus, self.schema.tokenizer)

    def setup(self, stage: str) -> None:
        self._follow_trainer()

    def train_dataloader(self) -> TrainLoader:
        model, trainer = self._follow_trainer(), self.trainer
        negatives = getattr(model, "negatives", None)
        loader = (ContestLoader if negatives else TrainLoader)(
            self.split("train"),
            self.options.batch_size,
            bucket=self.options.bucket,
            seed=getattr(model, "seed", torch.initial_seed()),
            epoch=lambda: trainer.current_epoch if trainer else 0,
            shard=self._shard(),
        )
        return loader.against(negatives) if negatives and isinstance(loader, ContestLoader) else loader

    def val_dataloader(self) -> EvaluationLoader:
        return self._evaluation_loader("val")

    def test_dataloader(self) -> EvaluationLoader:
        return self._evaluation_loader("test")

    def _evaluation_loader(self, name: str) -> EvaluationLoader:
        self._follow_trainer()
        return EvaluationLoader(self.split(name), self.options.eval_batch_size, self._shard())

    def _follow_trainer(self) -> Any:
        model = self.trainer.lightning_module if self.trainer else None
        if model is not None:
            self.follow(model)
        return model

    def _shard(self) -> Shard:
        return Shard(self.trainer.global_rank, self.trainer.world_size) if self.trainer else Shard()


def _corpus_for(schema: Schema, source: Source) -> Corpus:
    """A trained model's own data, split as it was, or else other data read with the model's labels."""
    try:
        corpus = load_corpus(source)
        if corpus.fingerprint == schema.fingerprint:
            return corpus
    except UserError:
        pass  # Data can be unfit to train on (one class, no train split) and still be scored.
    source = replace(source, task=schema.task, multilabel=schema.multilabel, labels=tuple(schema.labels))
    # A file like the training file is read from the same columns, even if others have more usual names.
    options = {f"{role}_column": schema.columns.get(role) for role in ("text", "pair", "label")}
    trained_on: dict[str, Any] = {option: name for option, name in options.items() if getattr(source, option) is None}
    try:
        return load_corpus(replace(source, **trained_on))
    except UserError as error:
        if "_column" not in str(error):  # The columns are there, and something in them is wrong.
            raise
    return load_corpus(source)


class ClassificationDataModule(TextDataModule):
    """Sentences or documents with one label or several."""

    fixed_task = "classification"


class NLIDataModule(TextDataModule):
    """Labelled pairs of texts: entailment, paraphrase and the like."""

    fixed_task = "nli"


class QAMatchingDataModule(TextDataModule):
    """Candidate answers, grouped by question and marked correct or wrong."""

    fixed_task = "qa"
