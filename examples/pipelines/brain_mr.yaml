# Skull-stripped brain MR in four files for each case, with tumour labels numbered as in BraTS 2021.
# The manifest stacks the four as channels; brain_mr.csv shows its form.
#
#   corelane run brain_mr.yaml brain_mr.csv -o prepared
labels: [label]
steps:
  - orientation: RAS
  - spacing: {pixdim: [1, 1, 1]}
  - crop_foreground: {source_key: image}
  # MR has no fixed scale, so each sequence is normalised by itself, over the brain only.
  - normalize_intensity: {nonzero: true, channel_wise: true}
  # A channel each for the whole tumour, its core, and the part that enhances.
  - label_regions: [[1, 2, 4], [1, 4], [4]]
