from fnmatch import filter as matching

from lightning_text.config import traits
from lightning_text.config.manifest import option_names
from lightning_text.config.traits import Trait, has


def test_every_row_of_the_table_names_a_real_option():
    keys = ["config", "data", *option_names("")]
    keys += [f"{group}.{name}" for group in ("trainer", "data", "model") for name in option_names(group)]
    assert [pattern for pattern in traits._TABLE if not matching(keys, pattern)] == []


def test_an_option_has_the_traits_of_all_its_rows_and_no_others():
    assert has("data.label_column", Trait.PER_DATASET) and has("data.label_column", Trait.UNSEARCHABLE)
    assert has("trainer.logger.name", Trait.NO_EFFECT)
    assert not has("data.test_fraction", Trait.NO_EFFECT | Trait.FREE_ON_RESUME)
    assert not has("model.lr", ~Trait(0))
