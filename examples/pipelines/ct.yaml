# Abdominal CT with a label: one orientation, one spacing, a soft-tissue window, no empty margins.
#
#   corelane run ct.yaml --input image=imagesTr --input label=labelsTr -o prepared
labels: [label]
steps:
  - orientation: RAS
  - spacing: {pixdim: [1.5, 1.5, 2.0]}
  - scale_intensity_range: {a_min: -175, a_max: 250, b_min: 0, b_max: 1, clip: true}
  - crop_foreground: {source_key: image}
