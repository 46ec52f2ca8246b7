"""Any model as a scikit-learn estimator."""

import logging
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pytorch_lightning.utilities.seed import isolate_rng
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d

from lightning_text.data.frames import arrow
from lightning_text.errors import UserError
from lightning_text.inference.predictor import Predictor, load
from lightning_text.runtime.strings import read_strings, read_table
from lightning_text.store.files import scratch_cache
from lightning_text.store.run_files import BEST
from lightning_text.training.api import fit

# scikit-learn does the testing, so all rows but the validation share are trained on.
_SETTINGS = {"data.test_fraction": 0, "test": False, "wandb": False, "trainer.enable_progress_bar": False}
_TEXT = "data.text_column"


class TextEstimator(BaseEstimator):
    """X is strings, or pairs of them as two columns. The fitted estimator holds all it needs, and keeps no folder.

    Where the options name "data.feature_columns" or a list for "data.text_column", X is a DataFrame with those.

    Args:
        model: The name of a shipped config, a config file, or a model class.
        options: Options of `lt-run fit`, such as {"model.lr": 0.01}. A grid can also name one directly: "model.lr".
        random_state: The training seed; or a RandomState, or None for numpy's global one, to draw a seed at each fit.
    """

    def __init__(
        self,
        model: Any = "textcnn",
        options: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.model, self.options, self.random_state = model, options, random_state

    def set_params(self, **params: Any) -> Self:
        options = {key: params.pop(key) for key in list(params) if "." in key}
        super().set_params(**params)
        if options:
            self.options = {**(self.options or {}), **options}
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "predictor_"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        return tags

    @cached_property
    def predictor_(self) -> Predictor:
        """For `embed` and `explain`. It is made from the checkpoint, so a pickle opens in later releases too."""
        check_is_fitted(self, "checkpoint_")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, BEST).write_bytes(self.checkpoint_)
            return load(folder, trust=True)

    def _train(self, X: Any, targets: dict[str, Any], settings: dict[str, Any], sample_weight: Any) -> None:
        options, settings = self.options or {}, _SETTINGS | settings
        self.reads_table_ = bool(options.get("data.feature_columns")) or isinstance(options.get(_TEXT), list)
        if self.reads_table_:
            own = arrow(X)
            columns = dict(zip(own.column_names, own.columns))
        else:
            columns = {name: texts for name, texts in zip(("text", "pair"), _texts(X)) if texts is not None}
            settings |= {f"data.{name}_column": name for name in columns}
        if sample_weight is not None:
            targets = targets | {"sample_weight": np.asarray(sample_weight, dtype=float)}
            settings["data.weight_column"] = "sample_weight"
        check_consistent_length(*columns.values(), *targets.values())
        settings |= {"seed_everything": self._seed(), **(self.options or {})}
        with tempfile.TemporaryDirectory() as folder, scratch_cache(Path(folder)), _quiet(), isolate_rng():
            pq.write_table(pa.table(columns | targets), table := Path(folder, "X.parquet"))
            run = fit(self.model, table, options=settings, run_dir=Path(folder, "run"))
            self.result_, self.checkpoint_ = run.result, (run.folder / BEST).read_bytes()
        self.__dict__.pop("predictor_", None)

    def _seed(self) -> int:
        generator = check_random_state(self.random_state)  # It also refuses what cannot be a seed.
        return int(self.random_state if isinstance(self.random_state, Integral) else generator.randint(2**31 - 1))

    def _rows(self, X: Any) -> tuple[list[str], list[str] | None]:
        table = read_table(X, self.predictor_.schema) if getattr(self, "reads_table_", False) else None
        return table[:2] if table else _texts(X)


class TextClassifier(ClassifierMixin, TextEstimator):
    """y is one label for each row, or for several labels a 0/1 matrix. `result_` has the validation scores."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_classification_targets(y)
        y = y.toarray() if hasattr(y, "toarray") else np.asarray(y)
        several = y.ndim == 2 and y.shape[1] > 1
        # The model sees numbers, so that no label is misread, merged with another or given back as another type.
        if several:
            if not np.isin(y, (0, 1)).all():
                raise UserError("A y of several columns must hold only 0 and 1, with a column for each label.")
            classes = np.arange(y.shape[1])
            targets = {f"class{index}": column.astype(np.int8) for index, column in enumerate(y.T)}
        else:
            classes, codes = np.unique(y.ravel(), return_inverse=True)
            targets = {"label": codes}
        label = list(targets) if several else "label"
        self._train(X, targets, {"data.label_column": label, "data.multilabel": several}, sample_weight)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """[rows, classes], in the order of `classes_`."""
        return self._by_class(self.predictor_.predict_proba(*self._rows(X)))

    def predict(self, X: Any) -> np.ndarray:
        if self.predictor_.task != "multilabel":
            return self.classes_[np.array(self.predictor_.predict(*self._rows(X)), dtype=int)]
        labels = self.predictor_.labels
        chosen = [np.isin(labels, row) for row in self.predictor_.predict(*self._rows(X))]
        return self._by_class(np.array(chosen, dtype=int).reshape(-1, len(labels)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _by_class(self, columns: np.ndarray) -> np.ndarray:
        """The model has its own order of labels, and lacks any whose rows were all empty."""
        ordered = np.zeros((len(columns), len(self.classes_)), columns.dtype)
        ordered[:, [int(label.removeprefix("class")) for label in self.predictor_.labels]] = columns
        return ordered


class TextRegressor(RegressorMixin, TextEstimator):
    """y is a number for each row. `result_` has the validation scores."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        scores = column_or_1d(check_array(y, dtype=float, ensure_2d=False, input_name="y"), warn=True)
        self._train(X, {"label": scores}, {"data.label_column": "label", "data.task": "regression"}, sample_weight)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.array(self.predictor_.predict(*self._rows(X)), dtype=float)


def _texts(X: Any) -> tuple[list[str], list[str] | None]:
    rows = np.asarray(X, dtype=object)
    rows = rows[:, 0] if rows.shape[1:] == (1,) else rows
    if not rows.ndim or rows.shape[1:] not in ((), (2,)):
        raise UserError(f"X must be a list or column of texts, or two columns for pairs. Its shape is {rows.shape}.")
    texts, pairs, _ = read_strings(rows, None, wants_pairs=rows.ndim == 2)
    return texts, pairs


@contextmanager
def _quiet() -> Iterator[None]:
    logger = logging.getLogger("lightning_text")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
