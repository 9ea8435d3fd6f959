"""`corelane invert` takes a folder of predictions back to the scans that they were made from."""

import json
import pathlib

import numpy as np
import pytest

FORWARD = """
steps:
  - spatial_pad: {keys: [image], spatial_size: 1, mode: edge, value: -.inf}
  - flip: {keys: [image, label], spatial_axis: 0}
  - crop_foreground: {source_key: image}
  - zoom: {zoom: 2, mode: nearest-exact, keep_size: false}
"""
BOTH = "--input", "image=data/scans", "--input", "pred=elsewhere/predicted"
SECOND = "--input", "pred_2=elsewhere/predicted"
AFFINE = np.diag([-2.0, 3, 4, 1])


def truth(number):
    label = np.zeros((1, 6, 7, 5), np.uint8)
    label[:, 1:4, 2:6, number:4] = 1
    label[:, 1, 2:4, 3] = 2
    return label


@pytest.fixture
def study(cli, pool):
    """Scans that are their own labels, so a network would only have to copy its input."""
    pathlib.Path("forward.yaml").write_text(FORWARD)
    for number, name in enumerate(["a.nii.gz", "site/b.nii"]):
        pool.save(truth(number), f"data/scans/{name}", affine=AFFINE)
    pathlib.Path("alone.yaml").write_text(FORWARD.replace("image, label", "image"))
    cli("run", "alone.yaml", "data/scans", "-o", "elsewhere/predicted")


def assert_holds(pool, path, number):
    saved = pool.load(path)
    np.testing.assert_array_equal(saved, truth(number), strict=True)
    np.testing.assert_array_equal(saved.affine, AFFINE)


def statuses(cli, *words):
    cli("invert", "forward.yaml", *words, "-o", "out", "--json")
    return [item["status"] for item in json.loads(cli.out)["items"]]


def test_labels_come_back_under_their_scans_names_and_a_second_run_resumes(cli, pool, study):
    assert statuses(cli, *BOTH) == ["done", "done"]
    assert_holds(pool, "out/a.nii.gz", 0)
    assert_holds(pool, "out/site/b.nii", 1)
    assert len(list(pathlib.Path("out").rglob("*.nii*"))) == 2
    pathlib.Path("elsewhere/predicted/a.nii.gz").touch()
    assert statuses(cli, *BOTH) == ["done", "up_to_date"]
    pathlib.Path("post.yaml").write_text("[invert, fill_holes]")
    assert statuses(cli, *BOTH, "--steps", "post.yaml") == ["done", "done"]


def test_scores_of_any_name_go_through_steps_and_get_monais_names(cli, pool, study):
    label = pool.load("elsewhere/predicted/site/b.nii")
    np.save("scores.npy", 9 * np.float32(label == np.arange(3).reshape(3, 1, 1, 1)))
    pathlib.Path("cases.csv").write_text("pred,image\nscores.npy,data/scans/site/b.nii\n")
    steps = "[softmax, invert: {mode: linear}, as_discrete: {argmax: true, dtype: uint8}"
    pathlib.Path("post.yaml").write_text(steps + ", keep_largest_connected_component: [1, 2]]")
    names = "--postfix", "seg", "--separate-folder", "--root", "data", "--format", "nii.gz"
    assert statuses(cli, "cases.csv", "--steps", "post.yaml", *names) == ["done"]
    assert_holds(pool, "out/scans/site/b/b_seg.nii.gz", 1)


def test_a_dry_run_does_not_hold_a_prediction_to_an_upper_bound(cli, study):
    assert statuses(cli, *BOTH, "--dry-run") == ["planned", "planned"]
    assert json.loads(cli.out)["items"][0]["outputs"][0]["shape"] == [1, 6, 7, 5]


def test_further_predictions_pass_the_forward_steps_untouched(cli, pool, study):
    pathlib.Path("post.yaml").write_text(
        "[mean_ensemble: {inputs: [pred, pred_2], output: pred, weights: [3, 1]}, invert]"
    )
    statuses(cli, *BOTH, *SECOND, "--steps", "post.yaml")
    np.testing.assert_array_equal(pool.load("out/site/b.nii"), truth(1))


def test_a_step_before_an_ensemble_changes_every_prediction(cli, pool, study):
    steps = "[shift_intensity: 4, mean_ensemble: {inputs: [pred, pred_2], output: pred}, "
    pathlib.Path("post.yaml").write_text(steps + "shift_intensity: -4, invert]")
    statuses(cli, *BOTH, *SECOND, "--steps", "post.yaml")
    np.testing.assert_array_equal(pool.load("out/site/b.nii"), truth(1))


def test_an_ensemble_under_another_key_is_what_goes_back(cli, pool, study):
    pathlib.Path("post.yaml").write_text("[mean_ensemble: {inputs: [pred, pred_2]}, invert]")
    statuses(cli, *BOTH, *SECOND, "--steps", "post.yaml", "--keys", "output")
    (path,) = pathlib.Path("out").rglob("b*.nii")
    np.testing.assert_array_equal(pool.load(path), truth(1))


@pytest.mark.parametrize(
    "step", ["delete_items: label", "select_items: image", "select_items: [image, label]"]
)
def test_predictions_outlast_a_pipeline_that_drops_keys(cli, pool, study, step):
    pathlib.Path("forward.yaml").write_text(f"{FORWARD}  - {step}")
    statuses(cli, *BOTH)
    assert_holds(pool, "out/a.nii.gz", 0)


def test_what_the_pipeline_saved_is_not_written_again(cli, pool, study):
    pathlib.Path("forward.yaml").write_text(f"{FORWARD}  - save_image: {pathlib.Path.cwd()}/seen")
    statuses(cli, *BOTH)
    assert_holds(pool, "out/a.nii.gz", 0)
    assert not pathlib.Path("seen").exists()


def test_the_pipelines_way_of_loading_is_only_for_the_scans(cli):
    np.save("scan.npy", np.zeros((2, 3)))
    np.save("pred.npy", np.arange(6).reshape(1, 2, 3))
    pathlib.Path("forward.yaml").write_text("{load: {channel_dim: none}, steps: [flip: 1]}")
    statuses(cli, "--input", "image=scan.npy", "--input", "pred=pred.npy")
    assert np.load("out/scan.npy").tolist() == [[[2, 1, 0], [5, 4, 3]]]


def test_a_prediction_of_another_shape_fails_alone(cli, pool, study):
    pool.save(truth(0), "elsewhere/predicted/a.nii.gz")
    said = cli("invert", "forward.yaml", *BOTH, "-o", "out", status=1)
    assert "predicted/a.nii.gz" in said and "must lie on the grid of 'image'" in said
    assert_holds(pool, "out/site/b.nii", 1)
    assert not pathlib.Path("out/a.nii.gz").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["random.yaml", *BOTH], "step 1 (rand_flip) is random"),
        (["forward.yaml", "data/scans"], "give each scan with its prediction"),
        (["forward.yaml", *BOTH[2:]], "give each scan with its prediction"),
        (["forward.yaml", *BOTH, "--steps", "copy.yaml"], "copy.yaml has no step `invert`"),
        (["forward.yaml", *BOTH, "--steps", "wrong.yaml"], "wrong.yaml:1:2: "),
        (["forward.yaml", *BOTH, "--steps", "lazy.yaml"], "not `lazy`"),
        (["forward.yaml", *BOTH, "--steps", "random.yaml"], "--steps does not allow"),
        (["forward.yaml", *BOTH, *SECOND], "'pred_2' would be lost"),
        (["forward.yaml", *BOTH, *SECOND, "--steps", "vote.yaml"], "'all' would be lost"),
        (["forward.yaml", *BOTH, "-o", "data/scans/../scans"], "overwrite the input"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(cli, study, words, message):
    texts = {"random": "[rand_flip]", "wrong": "[invrt]", "lazy": "{lazy: true, steps: [invert]}"}
    texts["vote"] = "[vote_ensemble: {inputs: [pred, pred_2], output: all}, invert]"
    for name, text in texts.items():
        pathlib.Path(f"{name}.yaml").write_text(text)
    output = [] if "-o" in words else ["-o", "out"]
    assert message in cli("invert", *words, *output, status=2)
    assert not pathlib.Path("out").exists()


def test_slurms_tasks_invert_too_and_get_piped_steps(cli, pool, study, slurm):
    cli("invert", "forward.yaml", *BOTH, "-o", "out", "--slurm", 2)
    assert_holds(pool, "out/a.nii.gz", 0)
    words = "-o", "piped", "--slurm", 2, "--steps", "/dev/stdin"
    cli("invert", "forward.yaml", *BOTH, *words, input=b"{labels: [pred], steps: [invert]}")
    assert_holds(pool, "piped/site/b.nii", 1)


def test_outputs_are_redone_when_a_prediction_stops_being_a_label(cli, study):
    assert statuses(cli, *BOTH) == ["done", "done"]
    pathlib.Path("post.yaml").write_text("{labels: [], steps: [invert]}")
    assert statuses(cli, *BOTH, "--steps", "post.yaml") == ["done", "done"]
