family_ops = [
  'as_discrete',
  'float_volumes',
  'label_regions',
  'map_label_value',
  'normalize',
  'normalize_intensity',
  'python',
  'rand_adjust_contrast',
  'rand_gaussian_noise',
  'rand_scale_intensity',
  'rand_scale_intensity_fixed_mean',
  'rand_shift_intensity',
  'rgb',
  'scale_intensity_range',
  'scale_intensity_range_percentiles',
  'to_dtype',
]
kernel_sources += files(
  'flat.c',
  'labels.c',
  'measure.c',
  'percentiles.c',
  'recipe.c',
  'scan_plain.c',
)
vector_sources += files('scan_vector.c')
