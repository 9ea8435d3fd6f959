"""Orders that come from the caller: samplers and weights."""

import collections
import itertools

import numpy as np
import pytest
from numbered_items import numbers, volumes

import corelane

NOISE = corelane.Pipeline([{"rand_gaussian_noise": {"prob": 1.0, "keys": "image"}}])


# ---- Samplers ----


def test_a_samplers_order_is_this_ranks_and_is_read_anew_each_epoch(load):
    order = [4, 0, 4, 2, 1]
    loader = load(volumes(5), batch_size=2, sampler=order, rank=1, world_size=2)
    assert (len(loader), numbers(loader)) == (3, [[4, 0], [4, 2], [1]])
    order[:] = np.array([3, 3])
    assert (len(loader), numbers(loader)) == (1, [[3, 3]])
    order.clear()
    assert (numbers(loader), loader.epoch) == ([], 3)
    assert numbers(load(volumes(5), batch_size=2, sampler=range(5), drop_last=True)) == [
        [0, 1],
        [2, 3],
    ]


def test_a_batch_sampler_decides_each_batchs_size(load):
    batches = [[3], [0, 1, 2, 4], [2, 2]]
    loader = load(volumes(5), batch_sampler=batches)
    assert [batch["image"][:, 0, 0, 0, 0].tolist() for batch in loader] == batches
    assert sorted(numbers(load(volumes(5), batch_sampler=batches, in_order=False))) == sorted(
        batches
    )


def test_a_sampler_may_be_endless_and_a_break_starts_it_again(load):
    class Endless:
        def __iter__(self):
            return itertools.cycle([2, 0, 1])

    loader = load(volumes(3), batch_size=2, sampler=Endless())
    for _ in range(2):
        assert numbers(itertools.islice(loader, 4)) == [[2, 0], [1, 2], [0, 1], [2, 0]]


def test_an_item_gets_new_draws_each_time_and_on_each_rank(load):
    images = [
        batch["image"].tobytes()
        for rank in range(2)
        for batch in load(volumes(1), NOISE, sampler=[0, 0, 0], rank=rank, world_size=2)
    ]
    assert len(set(images)) == 6


def test_a_bad_index_fails_its_own_batch(load):
    batches = iter(load(volumes(3), batch_sampler=[[0], [3], [1], ["a"], [], [2]]))
    for good, fault in (0, "no item 3 among 3"), (1, "items' numbers"):
        assert numbers([next(batches)]) == [[good]]
        with pytest.raises(corelane.InvalidError, match=fault):
            next(batches)
    with pytest.raises(corelane.InvalidError, match="empty batch"):
        next(batches)
    assert numbers(batches) == [[2]]


def test_only_a_sampled_item_stands_in_for_a_bad_one(load, tmp_path):
    items = [*volumes(40), {"image": tmp_path / "absent.npy", "number": 40}]
    loader = load(items, sampler=[7, 40, 9, 40], on_error="skip")
    first, second, third, fourth = numbers(loader)
    assert (first, second, third) == ([7], [7], [9])
    assert fourth in ([7], [9])


@pytest.mark.parametrize("order", [{"sampler": [5, 1, 1, 0, 3, 2, 4]}, {"weights": range(1, 7)}])
def test_a_saved_position_gives_the_rest_of_the_epoch(load, order):
    first, second = (load(volumes(6), NOISE, 2, **order) for _ in range(2))
    batches = iter(first)
    next(batches)
    second.load_state_dict(state := first.state_dict())
    rest = [batch["image"].tobytes() for batch in batches]
    assert rest and [batch["image"].tobytes() for batch in second] == rest
    with pytest.raises(corelane.InvalidError, match="another kind of order"):
        load(volumes(6), NOISE, 2).load_state_dict(state)


# ---- Weights ----


def test_items_come_in_proportion_to_their_weights(load):
    items = [{"number": i} for i in range(5)]
    loader = load(items, batch_size=500, weights=[0, 1, 0, 3, 0], epoch_length=2000)
    counts = collections.Counter(itertools.chain(*numbers(loader)))
    assert (len(loader), sorted(counts)) == (4, [1, 3])
    assert abs(counts[1] - 500) < 5 * (2000 * 0.25 * 0.75) ** 0.5


def test_weights_make_one_order_that_the_ranks_share(load):
    def rows(**rank):
        loader = load(volumes(6), NOISE, weights=range(6), epoch_length=12, seed=3, **rank)
        return [[batch["image"].tobytes() for batch in loader] for _ in range(2)]

    whole, later = rows(world_size=1)
    assert len(set(whole + later)) == 24
    for rank in range(3):
        assert rows(rank=rank, world_size=3) == [whole[rank::3], later[rank::3]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, 2]}, "each of the 3 items"),
        ({"weights": [1, -1, 1]}, "weight 1 must be finite and not negative"),
        ({"weights": [1, 1, np.nan]}, "weight 2"),
        ({"weights": [0, 0, 0]}, "add up to 0"),
        ({"weights": [1, 1, 1], "shuffle": True}, "only one of"),
        ({"sampler": [0], "shuffle": True}, "only one of"),
        ({"epoch_length": 3}, "needs weights"),
        ({"sampler": iter([0])}, "in each epoch"),
        ({"batch_sampler": [[0]], "batch_size": 2}, "leave out"),
    ],
)
def test_an_order_that_makes_no_sense_is_refused(load, options, message):
    with pytest.raises(corelane.InvalidError, match=message):
        load(volumes(3), **options)
