"""docs/operations.md."""

import reference


def test_the_reference_is_current(pool):
    assert reference.PAGE.read_text() == reference.page(pool.operations()), "run ./dev generate"
