"""What lies behind corelane.torch and corelane.monai. These modules import PyTorch.

A loader's `iterator` takes its batches from a feed. `datasets` looks for the `sources` that kernels
can run, which the `kernel_feed` serves. For any other dataset, the `feeds` call Python `workers`.
`image_folder` and the modules `monai_*` each know one library's datasets.
"""
