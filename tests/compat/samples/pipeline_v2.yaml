# The sections that release 0.2 added.
plain: [subject, age]
points: {marks: image}
boxes: {box: image}
lazy: true
steps:
  - flip: 0
  - resize: {spatial_size: [1, 1], mode: linear}
  - resize: {spatial_size: [2, 2], mode: linear}
