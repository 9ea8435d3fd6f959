"""DALI's random resized crops on the CPU. It runs in an environment of its own.

    python dali_program.py FOLDER THREADS BATCH_SIZE SAMPLE.npy

It saves the first picture, resized whole. For each line that it then reads, it makes that many
batches, and prints the seconds for each.
"""

import sys
import time
from typing import Any

import numpy as np
from nvidia.dali import fn, pipeline_def, types

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
SIZE = 224


@pipeline_def  # type: ignore[untyped-decorator]
def crops(folder: str, is_random: bool) -> Any:
    files, _ = fn.readers.file(file_root=folder, random_shuffle=is_random, initial_fill=32)
    if is_random:  # only the crop is decoded, as in ours
        pictures = fn.decoders.image_random_crop(
            files, random_area=[0.08, 1], random_aspect_ratio=[3 / 4, 4 / 3]
        )
    else:
        pictures = fn.decoders.image(files)
    return fn.crop_mirror_normalize(
        fn.resize(pictures, size=[SIZE, SIZE], interp_type=types.INTERP_TRIANGULAR),
        mean=[255 * each for each in MEAN],
        std=[255 * each for each in STD],
        mirror=fn.random.coin_flip() if is_random else 0,
    )


def main(folder: str, threads: str, batch_size: str, sample: str) -> None:
    options = {"num_threads": int(threads), "device_id": None}
    np.save(sample, np.array(crops(folder, False, batch_size=1, **options).run()[0][0]))
    pipeline = crops(folder, True, batch_size=int(batch_size), **options)
    for line in sys.stdin:
        for _ in range(3):  # those that were made ahead
            pipeline.run()
        start = time.perf_counter()
        for _ in range(int(line)):
            pipeline.run()
        print((time.perf_counter() - start) / int(line), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
