"""For tests that read what an error says."""

import pytest

import corelane


def refusal(call, *args, **options):
    with pytest.raises(corelane.Error) as caught:
        call(*args, **options)
    return str(caught.value)
