"""Imports modules in the given order, then has each library do work: share_a_process.py NAME..."""

import importlib
import pathlib
import sys

modules = {name: importlib.import_module(name) for name in sys.argv[1:]}
corelane, torch, sitk, pillow = map(modules.get, ["corelane", "torch", "SimpleITK", "PIL.Image"])
np = importlib.import_module("numpy")
assert pathlib.Path(corelane.__file__).is_relative_to(sys.prefix), corelane.__file__

rng = np.random.default_rng(0)
with corelane.Pool() as pool:
    matrices = torch.from_numpy(rng.random((2, 300, 300)))
    product = pool.submit("bmm", matrices.numpy(), matrices.numpy()).result()
    torch.testing.assert_close(torch.from_numpy(product), matrices @ matrices)

    photo = pillow.fromarray(rng.integers(0, 256, (20, 30, 3), np.uint8))
    for name in "photo.png", "photo.jpg", "photo.webp":
        photo.save(name, lossless=True)
        np.testing.assert_array_equal(pool.load(name).transpose(1, 2, 0), pillow.open(name), name)

    scan = sitk.GetArrayFromImage(sitk.ReadImage("ct.nii.gz"))
    np.testing.assert_array_equal(pool.load("ct.nii.gz")[0].T, scan)
    corelane.Pipeline.parse("steps: [orientation: RAS]").check(pool)
print("they work in the order", *modules)
