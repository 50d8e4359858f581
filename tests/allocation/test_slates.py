import numpy as np
import pytest

from estimator.allocation import allocate
from tests.allocation.reference import contenders


@pytest.mark.parametrize("positions", [2, 3, 6])
@pytest.mark.parametrize("explore", [0, 0.02, 1])
@pytest.mark.parametrize("cap", [1, 0.3])
def test_slates_tile_repeat_no_arm_and_give_the_published_shares(positions, explore, cap):
    rng = np.random.default_rng(positions)
    sizes = rng.choice([1, 2, 3, 4, 7, 20], 60)
    slot = np.arange(60).repeat(sizes)
    posterior = contenders(rng, "gamma", len(slot)).sharpened(rng.choice([1, 1000], 60)[slot])
    caps = np.full(len(slot), float(cap))
    result = allocate(
        posterior, slot, explore=np.full(60, explore), positions=positions, max_share=caps
    )
    slates = result.slates
    marginal = np.zeros((len(slot), positions))
    filled, widths = slates.pair >= 0, slates.share_to - slates.share_from
    np.add.at(marginal, (slates.pair[filled], slates.position[filled] - 1), widths[filled])
    assert filled.all() == (cap == 1)
    slot_of = slot[np.where(filled, slates.pair, ~slates.pair)]
    assert marginal[result.pair, result.position - 1] == pytest.approx(result.share, abs=1e-10)
    assert (np.diff(slot_of) >= 0).all()
    for code, arms in enumerate(sizes):
        length = min(arms, positions)
        pair, number, position, start, end = (
            column[slot_of == code].reshape(-1, length) for column in vars(slates).values()
        )
        assert ((np.diff(np.sort(pair)) > 0) | (np.sort(pair)[:, 1:] < 0)).all()
        assert (position == np.arange(1, length + 1)).all()
        assert (np.arange(1, len(pair) + 1) == number.T).all()
        assert (start[0] == 0).all()
        assert (end[-1] == 1).all()
        assert np.array_equal(start[1:], end[:-1])
        assert (end > start).all()
        assert len(np.unique(pair, axis=0)) == len(pair) <= length * (arms + (cap < 1) * length)


def test_a_slot_has_the_same_slates_alone_as_among_others():
    posterior, slot = contenders(np.random.default_rng(0), "gamma", 80), np.arange(10).repeat(8)
    options = {"explore": np.full(10, 0.02), "positions": 3}
    together = allocate(posterior, slot, **options).slates
    alone = allocate(posterior.take(slice(8)), slot[:8], **options).slates
    for name, column in vars(alone).items():
        assert np.array_equal(getattr(together, name)[together.pair < 8], column)


def test_one_position_has_no_slates():
    posterior = contenders(np.random.default_rng(0), "gamma", 3)
    assert allocate(posterior, np.zeros(3, int), explore=np.zeros(1)).slates is None
