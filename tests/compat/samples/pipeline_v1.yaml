# Every form that a pipeline file of release 0.1 can take.
labels: [truth]
load: {channel_dim: none}
save: {quality: 90}
steps:
  - flip: 0
  - zoom:
      keys: [image, truth]
      zoom: [1, 2.0]
      mode: [nearest, nearest]
      keep_size: false
  - scale_intensity_range: {a_min: 0, a_max: 4, b_min: 0, b_max: 1.0e+2, keys: [image, absent], allow_missing_keys: true}
  - multiply: {inputs: [image, truth], output: masked}
  - flip
