"""Sigmoid, casts, clamps and arithmetic give what PyTorch and NumPy give, at any layout."""

import itertools

import numpy as np
import pytest
import torch
from compare import (
    ALL_TYPES,
    FLOAT_TYPES,
    INTEGER_TYPES,
    assert_same,
    random_array,
    random_shape,
    strided,
)

import corelane

# PyTorch has no arithmetic on the wider unsigned types.
TORCH_TYPES = ["bool", "int8", "uint8", "int16", "int32", "int64", *FLOAT_TYPES]
ARITHMETIC = ["add", "subtract", "multiply", "divide"]


def any_shape(rng):
    """One to five axes, of which one is long enough for whole vectors."""
    shape = list(random_shape(rng, rng.integers(1, 6), high=4))
    shape[rng.integers(len(shape))] = int(rng.integers(1, 150))
    return tuple(shape)


def broadcastable(rng, shape):
    return tuple(n if rng.random() < 0.7 else 1 for n in shape[rng.integers(len(shape) + 1) :])


def tensor(values):
    return torch.from_numpy(np.array(values))


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_sigmoid_is_within_4_ulp(pool, rng, dtype):
    for _ in range(20):
        x = random_array(rng, any_shape(rng), dtype) * rng.choice([0.01, 1, 15]).item()
        ours = pool.submit("sigmoid", strided(pool, rng, x)).result()
        exact = 1 / (1 + np.exp(-x.astype(np.longdouble)))
        assert (ours.dtype, ours.shape) == (x.dtype, x.shape)
        assert (abs(ours - exact) <= 4 * np.spacing(exact.astype(dtype))).all()
        np.testing.assert_array_max_ulp(np.asarray(ours), tensor(x).sigmoid().numpy(), 8)


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_sigmoid_is_exact_at_its_limits_in_every_position(pool, dtype):
    inputs = np.array([-np.inf, -1000, 0, 89, np.inf, np.nan], dtype)
    results = np.array([0, 0, 0.5, 1, 1, np.nan], dtype)
    for length, turn in itertools.product(range(1, 34), range(6)):
        places = (np.arange(length) + turn) % 6
        assert_same(pool.submit("sigmoid", inputs[places]).result(), results[places])


@pytest.mark.parametrize("dtype", FLOAT_TYPES)
def test_sigmoid_backward_matches_autograd(pool, rng, dtype):
    for _ in range(20):
        x = tensor(random_array(rng, any_shape(rng), dtype)).requires_grad_()
        grad, y = random_array(rng, x.shape, dtype), x.sigmoid()
        y.backward(tensor(grad))
        inputs = [strided(pool, rng, values) for values in (grad, y.detach().numpy())]
        assert_same(pool.submit("sigmoid_backward", *inputs).result(), x.grad)


def test_sigmoid_backward_takes_the_gradient_of_a_sum(pool, rng):
    x = tensor(random_array(rng, (128, 100))).requires_grad_()
    y, grads = x.sigmoid(), []
    y.register_hook(grads.append)
    y.sum().backward()
    assert grads[0].stride() == (0, 0)
    shared = np.broadcast_to(pool.array(np.ones(1, "float32")), y.shape, subok=True)
    for grad in (grads[0], shared):
        assert_same(pool.submit("sigmoid_backward", grad, y.detach()).result(), x.grad)


def test_sigmoid_of_integers_points_to_cast(pool):
    with pytest.raises(corelane.InvalidError, match=r"int16.*cast"):
        pool.submit("sigmoid", np.zeros(3, "int16")).result()


@pytest.mark.parametrize("source", ALL_TYPES)
def test_cast_matches_numpy(pool, rng, source):
    for target in ALL_TYPES:
        x = random_array(rng, any_shape(rng), source)
        if x.dtype.kind == "f" and target in INTEGER_TYPES:
            # NumPy leaves a float beyond the target's range undefined.
            x = np.clip(x * 40, 0 if target.startswith("u") else -127, 127)
        ours = pool.submit("cast", strided(pool, rng, x), dtype=target).result()
        assert_same(ours, x.astype(target))


@pytest.mark.parametrize("dtype", TORCH_TYPES)
def test_clamp_matches_torch(pool, rng, dtype):
    for low, high in [(0, 100), (None, 1), (1, None), (0.25, 0.75), (90, 10)]:
        x = random_array(rng, any_shape(rng), dtype)
        if x.dtype.kind == "f":
            x.flat[0] = np.nan
        ours = pool.submit("clamp", strided(pool, rng, x), min=low, max=high).result()
        assert_same(ours, tensor(x).clamp(low, high))


def test_clamp_keeps_64_bit_integers_exact(pool):
    x = np.array([-(2**63), -(2**53) - 1, 2**53 + 1, 2**63 - 1])
    assert_same(pool.submit("clamp", x, min=0).result(), np.maximum(x, 0))
    assert_same(pool.submit("clamp", x, max=5).result(), np.minimum(x, 5))


@pytest.mark.parametrize("operation", ARITHMETIC)
def test_arithmetic_broadcasts_and_promotes_as_torch_does(pool, rng, operation):
    for types in itertools.product(TORCH_TYPES, repeat=2):
        if operation == "subtract" and "bool" in types:
            continue
        shape = any_shape(rng)
        a, b = (random_array(rng, broadcastable(rng, shape) or (1,), dtype) for dtype in types)
        ours = pool.submit(operation, strided(pool, rng, a), strided(pool, rng, b)).result()
        assert_same(ours, getattr(torch, operation)(tensor(a), tensor(b)))


@pytest.mark.parametrize("operation", ARITHMETIC)
def test_arithmetic_with_a_number_matches_torch(pool, rng, operation):
    for dtype, number in itertools.product(TORCH_TYPES[1:], [3, 0.25]):
        x, reference = random_array(rng, any_shape(rng), dtype), getattr(torch, operation)
        ours = strided(pool, rng, x)
        assert_same(pool.submit(operation, ours, number).result(), reference(tensor(x), number))
        theirs = reference(torch.tensor(number), tensor(x))
        assert_same(pool.submit(operation, number, ours).result(), theirs)


@pytest.mark.parametrize("dtype", ["uint16", "uint32", "int64", "uint64"])
def test_wide_integers_wrap_as_in_numpy(pool, rng, dtype):
    limits = np.iinfo(dtype)
    a, b = rng.integers(limits.min, limits.max, (2, 77), dtype, endpoint=True)
    for operation in ARITHMETIC[:3]:
        assert_same(pool.submit(operation, a, b).result(), getattr(np, operation)(a, b))


def test_shapes_that_do_not_broadcast_are_named(pool):
    with pytest.raises(corelane.InvalidError, match=r"\(2, 3\) and \(4,?\)"):
        pool.submit("add", np.zeros((2, 3)), np.zeros(4)).result()


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2)])
def test_scalars_and_empty_arrays_work(pool, shape):
    x = np.zeros(shape, "float32")
    assert_same(pool.submit("sigmoid", x).result(), x + np.float32(0.5))
    assert_same(pool.submit("add", x, x + np.float32(2)).result(), x + np.float32(2))


def test_large_results_are_the_same_when_split_or_threaded(pool, wide_pool, rng):
    a, b = random_array(rng, (3, 701, 1003)), random_array(rng, (701, 1))
    for each in (pool, wide_pool):
        for ours in (each.array(a), strided(each, rng, a)):
            assert_same(each.submit("multiply", ours, b).result(), a * b)
            assert_same(each.submit("cast", ours, dtype="float64").result(), a.astype("float64"))


@pytest.mark.parametrize("repeats", [1, 4])
def test_a_chain_equals_its_steps_one_by_one(pool, rng, repeats):
    """Four repeats are more stages than one pass holds."""
    steps = [
        {"multiply": {"inputs": ["x", "scale"], "output": "x"}},
        {"subtract": {"inputs": ["offset", "x"], "output": "x"}},
        {"clamp": {"keys": ["x"], "min": -2, "max": 1.5}},
        {"add": {"inputs": ["x", "x"], "output": "x"}},
        {"cast": {"keys": ["x"], "dtype": "float64"}},
    ]
    for _ in range(10):
        shape = any_shape(rng)
        x = random_array(rng, shape)
        scale, offset = (random_array(rng, broadcastable(rng, shape) or (1,)) for _ in range(2))
        sample = {"x": strided(pool, rng, x), "scale": scale, "offset": offset}
        ours = pool.submit(corelane.Pipeline(steps * repeats), sample).result()
        for _ in range(repeats):
            x = (2 * np.clip(offset - x * scale, -2, 1.5)).astype("float64")
        assert_same(ours["x"], x)
        assert_same(ours["scale"], scale)
