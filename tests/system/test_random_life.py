"""Seeded sequences of mishaps on a booted node. test_dra_gates.py has them under the alpha gates."""
import pytest

import life
from harness import dra
from marks import slow


@pytest.mark.parametrize("seed", life.seeds(1, slow(2), slow(3)))
def test_ready_stays_true(lab, new_node, seed):
    life.live(lab, new_node, seed, "builtin", life.SHARINGS)


@pytest.mark.slow
@pytest.mark.parametrize("seed", life.seeds(2, 3))
def test_ready_stays_true_under_dra(lab, new_node, seed):
    """Without consumable capacity no GPU is offered under MPS."""
    dra.apply_classes(lab)
    life.live(lab, new_node, seed, "dra", life.SHARINGS[:2])
