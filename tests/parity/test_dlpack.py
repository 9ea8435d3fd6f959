"""The C API's DLPack, with PyTorch at the other end."""

import ctypes
import weakref
from ctypes import byref, c_char_p, c_void_p, py_object

import numpy as np
import pytest
import torch

TYPES = ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"]
FRESH, USED = b"dltensor", b"used_dltensor"  # a capsule keeps a pointer to its name


def python_api(name, result, *arguments):
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


capsule_pointer = python_api("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
capsule_rename = python_api("PyCapsule_SetName", ctypes.c_int, py_object, c_char_p)
capsule_new = python_api("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)


@pytest.fixture(scope="module")
def library(build):
    return ctypes.CDLL(build / "client/libcorelane.so")


def through_corelane(library, values):
    capsule, tensor, exported = values.__dlpack__(), c_void_p(), c_void_p()
    managed = c_void_p(capsule_pointer(capsule, FRESH))
    if library.corelane_tensor_from_dlpack(managed, byref(tensor), None) != 0:
        return None
    capsule_rename(capsule, USED)
    assert library.corelane_tensor_to_dlpack(tensor, byref(exported), None) == 0
    library.corelane_tensor_release(tensor)
    return torch.from_dlpack(capsule_new(exported, FRESH, None))


@pytest.mark.parametrize("dtype", TYPES)
def test_a_strided_tensor_goes_in_and_out_with_no_copy(library, dtype):
    values = (torch.arange(60) % 7).to(getattr(torch, dtype)).reshape(3, 4, 5).mT[1:, ::2]
    back = through_corelane(library, values)
    assert (back.dtype, back.stride()) == (values.dtype, values.stride())
    assert back.data_ptr() == values.data_ptr()
    assert torch.equal(back, values)


def test_the_owner_lives_as_long_as_the_last_export(library):
    values = np.arange(5.0)
    owner = weakref.ref(values)
    back = through_corelane(library, values)
    del values
    assert owner() is not None
    del back
    assert owner() is None


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.complex64])
def test_other_types_are_refused(library, dtype):
    assert through_corelane(library, torch.zeros(3, dtype=dtype)) is None
