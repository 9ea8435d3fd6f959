# nnU-Net's default augmentation in 3-D, for an image that is already resampled and normalised.
# It gives a 128³ patch, and its label also at 1/2, 1/4, 1/8 and 1/16 for deep supervision.
labels: [label]
steps:
  # Room for the warp to read: 39 more on each side. Only what it does read is fetched.
  - rand_foreground_crop: {spatial_size: 206, overhang: 39, foreground_prob: 0.33}
  - rand_affine:
      keys: [image, label]
      mode: [linear, vote]
      padding_mode: zeros
      spatial_size: 128
      prob: 1
      rotate_prob: 0.2
      rotate_range: [0.5236, 0.5236, 0.5236] # ±30°
      scale_prob: 0.2
      scale_range: [[-0.3, 0.4]] # 0.7 to 1.4
      isotropic: true

  - rand_gaussian_noise: {prob: 0.1, std: 0.1}
  - rand_gaussian_blur: {prob: 0.2, channel_prob: 0.5, sigma_range: [0.5, 1]}
  - rand_scale_intensity: {prob: 0.15, factors: 0.25, channel_wise: true}
  - rand_scale_intensity_fixed_mean:
      {prob: 0.15, factors: 0.25, preserve_range: true, channel_wise: true}
  - rand_low_resolution: {prob: 0.25, channel_prob: 0.5, zoom_range: [0.5, 1]}
  - rand_adjust_contrast:
      prob: 0.1
      invert_image: true
      gamma: [0.7, 1.5]
      balanced: true
      retain_stats: true
      channel_wise: true
  - rand_adjust_contrast:
      {prob: 0.3, gamma: [0.7, 1.5], balanced: true, retain_stats: true, channel_wise: true}

  - rand_flip: {prob: 0.5, spatial_axis: 0}
  - rand_flip: {prob: 0.5, spatial_axis: 1}
  - rand_flip: {prob: 0.5, spatial_axis: 2}

  - copy_items: {keys: [label], names: label_2}
  - copy_items: {keys: [label], names: label_4}
  - copy_items: {keys: [label], names: label_8}
  - copy_items: {keys: [label], names: label_16}
  - zoom: {keys: [label_2], zoom: 0.5, keep_size: false}
  - zoom: {keys: [label_4], zoom: 0.25, keep_size: false}
  - zoom: {keys: [label_8], zoom: 0.125, keep_size: false}
  - zoom: {keys: [label_16], zoom: 0.0625, keep_size: false}
