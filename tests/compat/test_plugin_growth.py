"""A plug-in that was built against another release's header runs, or is refused with the reason."""

import pathlib
import re
import subprocess

import numpy as np
import pytest

import corelane

ROOT = pathlib.Path(__file__).resolve().parents[2]

SOURCE = """
#include <corelane_plugin.h>

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_stage cast = {offsetof(corelane_stage, working_dtype), CORELANE_INT16, 99};
    return corelane_step_stage(step, &cast, err);
}

static const corelane_arg_info params[] = {
    {"unused", CORELANE_ARG_BOOL, "false", .flags = PARAM_FLAGS}, {NULL}};

static const struct {
    corelane_operation known;
    int64_t later;
} cast = {{SIZE, "test.cast", "", CORELANE_OP_INTENSITY, FLAGS, .params = params, .plan = plan},
          LATER};

static const corelane_operation *const list[] = {&cast.known, NULL};

const struct {
    corelane_operations known;
    int64_t later;
} entry __asm__("corelane_operations_entry") = {{sizeof entry, 2, list}, LATER_ENTRY};
"""


@pytest.fixture
def open_pool(tmp_path):
    def make(**changes):
        macros = dict.fromkeys(["FLAGS", "PARAM_FLAGS", "LATER", "LATER_ENTRY"], 0)
        macros |= {"SIZE": "sizeof cast", **changes}
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "cast.so"]
        command += [f"-I{folder}" for folder in ROOT.glob("*/include")]
        command += [f"-D{name}={value}" for name, value in macros.items()]
        subprocess.run(command, input=SOURCE, text=True, check=True)
        return corelane.Pool(1, plugins=[tmp_path / "cast.so"])

    return make


@pytest.mark.parametrize("size", ["offsetof(corelane_operation, attach)", "sizeof cast"])
def test_members_that_are_missing_or_zero_take_their_defaults(open_pool, size):
    with open_pool(SIZE=size) as pool:
        result = pool.submit("test.cast", np.float32([-3, 2])).result()
    assert (result.dtype, result.tolist()) == (np.int16, [-3, 2])


@pytest.mark.parametrize("name", ["LATER", "FLAGS", "PARAM_FLAGS"])
def test_a_member_or_a_flag_of_a_later_release_is_refused(open_pool, name):
    with pytest.raises(corelane.InvalidError, match=r"'test\.cast' needs a later corelane"):
        open_pool(**{name: 1 << 30})


def test_a_later_member_of_the_list_of_operations_is_refused(open_pool):
    with pytest.raises(corelane.InvalidError, match="list of operations needs a later corelane"):
        open_pool(LATER_ENTRY=1)


def test_no_struct_that_may_grow_ends_with_padding():
    """A later member could lie in that padding, and `size` would not tell the releases apart."""
    header = (ROOT / "kernels/include/corelane_plugin.h").read_text()
    growing = re.findall(r"struct (\w+) \{\s*size_t size;", header)
    layouts = (ROOT / "tests/compat/layouts.txt").read_text()
    assert {"corelane_map", "corelane_value"} <= set(growing)
    for name in growing:
        members = re.findall(rf"^{name}\..* (\d+) bytes at (\d+)$", layouts, re.MULTILINE)
        assert max(int(size) + int(place) for size, place in members) % 8 == 0, name
