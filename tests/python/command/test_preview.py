"""`preview --draws` shows several results side by side."""

import pathlib

import numpy as np

PANEL, STEP, TOP = 300, 312, 98  # in pixels: a panel, from one to the next, and to the first


def panel(picture, column, row=0, top=TOP):
    left, top = 12 + column * STEP, top + row * STEP
    return np.asarray(picture[0, top : top + PANEL, left : left + PANEL])


def preview(cli, pool, steps, *words):
    pathlib.Path("p.yaml").write_text(steps)
    cli("preview", "p.yaml", "a.npy", "-o", "out.png", *words)
    return pool.load("out.png")


def test_each_draw_is_what_its_seed_gives_alone(cli, pool):
    np.save("a.npy", np.indices((4, 4, 4)).sum(0)[None] < 4)
    steps = "[rand_rotate90: {prob: 1}]"
    sheet = preview(cli, pool, steps, "--draws", "5", "--seed", "7")
    assert sheet.shape == (3, TOP + 3 * STEP, 12 + 6 * STEP)
    assert len({panel(sheet, column).tobytes() for column in range(1, 6)}) > 1
    for column in 1, 5:
        alone = preview(cli, pool, steps, "--seed", str(6 + column))
        for view in range(3):
            assert np.array_equal(panel(sheet, column, view), panel(alone, view, top=416))


def test_draws_share_their_black_and_white_and_wrap_into_rows(cli, pool):
    np.save("a.npy", np.zeros((1, 4, 4)))
    sheet = preview(cli, pool, "[rand_shift_intensity: {offsets: 9, prob: 1}]", "--draws", "7")
    assert sheet.shape == (3, 12 + 2 * (TOP - 12 + STEP), 12 + 4 * STEP)
    assert len({panel(sheet, column)[150, 150] for column in (1, 2, 3)}) == 3


def test_the_number_of_draws_has_a_limit(cli, scans):
    scans("a.npy")
    pathlib.Path("p.yaml").write_text("[]")
    message = cli("preview", "p.yaml", "a.npy", "-o", "out.png", "--draws", "36", status=2)
    assert "--draws takes a whole number from 1 to 35" in message
