import pytest

from lightning_text.optim.schedule import lr_factor


@pytest.mark.parametrize(
    ("schedule", "warmup", "factors"),
    [
        ("constant", 2, [0.5, 1, 1, 1]),
        ("linear", 0, [1, 0.75, 0.5, 0.25]),
        ("linear", 0.5, [0.5, 1, 1, 0.5]),
        ("cosine", 2, [0.5, 1, 1, 0.5]),
        ("inverse_sqrt", 1, [1, 2**-0.5, 3**-0.5, 0.5]),
        ("inverse_epoch", 0, [1, 1, 0.5, 0.5]),
        ("plateau", 0, [0.3] * 4),
    ],
)
def test_factors(schedule, warmup, factors):
    got = [lr_factor(schedule, step=step, steps=4, warmup=warmup, epoch=step // 2, decayed=0.3) for step in range(4)]
    assert got == pytest.approx(factors)
