"""The numerical examples in C give NumPy's results."""

import subprocess

import diffusion
import numpy as np


def run(program, *arguments, cwd):
    return subprocess.run([program, *arguments], cwd=cwd, capture_output=True, text=True)


def test_the_tensor_fit_gives_numpys_maps_on_the_scans_grid(pool, build, tmp_path):
    volumes, affine = diffusion.make_scan(tmp_path, (13, 11, 9), 20), np.diag([-2, 2, 2.5, 1])
    pool.save(pool.array(volumes, affine=affine), tmp_path / "dwi.nii.gz")
    program, outputs = build / "examples/tensor_fit", ["fa.nii.gz", "md.nii.gz"]
    assert run(program, "dwi.nii.gz", "dwi.bval", "dwi.bvec", *outputs, cwd=tmp_path).stderr == ""
    expected = diffusion.fit(volumes, tmp_path, np.float64)
    assert 0.4 < np.median(expected[0]) < 0.9
    for name, values in zip(outputs, expected, strict=True):
        ours = pool.load(tmp_path / name)
        np.testing.assert_allclose(np.asarray(ours), values[None], 0, 1e-4 * values.max())
        np.testing.assert_array_equal(ours.affine, affine)
    swapped = run(program, "dwi.nii.gz", "dwi.bvec", "dwi.bval", *outputs, cwd=tmp_path)
    assert "dwi.bvec must hold 21 numbers" in swapped.stderr
    np.savetxt(tmp_path / "rows.bvec", np.loadtxt(tmp_path / "dwi.bvec").T)
    turned = run(program, "dwi.nii.gz", "dwi.bval", "rows.bvec", *outputs, cwd=tmp_path)
    assert "rows.bvec must hold three rows" in turned.stderr
    np.savetxt(tmp_path / "shell.bval", [1000] * 21)
    shell = run(program, "dwi.nii.gz", "shell.bval", "dwi.bvec", *outputs, cwd=tmp_path)
    assert "two b-values" in shell.stderr


def test_the_tiled_cholesky_gives_numpys_factor(build, rng, tmp_path):
    x = rng.standard_normal((250, 250))
    a, program = x @ x.T + 250 * np.eye(250), build / "examples/tiled_cholesky"
    np.save(tmp_path / "a.npy", a)
    assert run(program, "a.npy", "l.npy", "40", cwd=tmp_path).stderr == ""
    np.testing.assert_allclose(np.load(tmp_path / "l.npy"), np.linalg.cholesky(a), 0, 1e-12)
    np.save(tmp_path / "a.npy", -a)
    assert "not positive definite" in run(program, "a.npy", "m.npy", cwd=tmp_path).stderr
    assert not (tmp_path / "m.npy").exists()
