import re

import numpy as np
import pytest

from lightning_text.data.modules import TextDataModule
from lightning_text.errors import UserError
from lightning_text.models import HAN, LEAM, TextCNN


@pytest.mark.parametrize(
    ("cls", "options", "message"),
    [
        (HAN, {"hidden_size": 0}, "--model.hidden_size must be a whole number, at least 1, not 0."),
        (HAN, {"hidden_size": 2.5}, "--model.hidden_size must be a whole number, at least 1, not 2.5."),
        (LEAM, {"radius": -1}, "--model.radius must be a whole number, at least 0, not -1."),
        (HAN, {"dropout": 1.0}, "--model.dropout must be at least 0 and below 1, not 1.0."),
        (HAN, {"dropout": float("nan")}, "--model.dropout must be at least 0 and below 1, not nan."),
        (HAN, {"lr": float("inf")}, "--model.lr must be a finite number, 0 or more, not inf."),
        (HAN, {"embedding_lr": "fast"}, "must be a finite number, 0 or more, or auto, not 'fast'."),
        (HAN, {"class_weights": "even"}, "--model.class_weights must be balanced, or several numbers, not 'even'."),
        (TextCNN, {"widths": ()}, "--model.widths must be a non-empty list of positive whole numbers, not ()."),
        (TextCNN, {"widths": [3, 0]}, "--model.widths must be a non-empty list"),
        (TextDataModule, {"tokenizer": "bytes"}, "--data.tokenizer must be one of word, char, not 'bytes'."),
    ],
)
def test_a_value_out_of_range_is_refused_by_name(cls, options, message):
    with pytest.raises(UserError, match=re.escape(message)):
        cls(**options)


def test_numpys_numbers_a_zero_count_and_a_first_column_are_accepted():
    assert HAN(hidden_size=np.int64(3), lr=np.float32(0.5), class_weights=np.ones(2)).options.hidden_size == 3
    assert LEAM(radius=0).options.radius == TextDataModule(text_column=0).options.text_column == 0
