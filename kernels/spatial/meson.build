family_ops = [
  'gaussian_smooth',
  'rand_gaussian_smooth',
  'rand_zoom',
  'random_resized_crop',
  'resize',
  'zoom',
]
kernel_sources += files(
  'blur.c',
  'resample.c',
  'rows_plain.c',
  'sampling.c',
  'sink.c',
  'stretch.c',
  'taps.c',
)
vector_sources += files('rows_vector.c')
