family_ops = [
  'affine',
  'gaussian_smooth',
  'invert',
  'rand_affine',
  'rand_gaussian_smooth',
  'rand_zoom',
  'random_resized_crop',
  'resample_to_match',
  'resize',
  'spacing',
  'zoom',
]
kernel_sources += files(
  'blur.c',
  'matrix.c',
  'points_plain.c',
  'regrid.c',
  'resample.c',
  'reversal.c',
  'row_writer.c',
  'rows_plain.c',
  'sampling.c',
  'stream.c',
  'stretch.c',
  'taps.c',
  'warp.c',
)
vector_sources += files('filter_vector.c', 'mix_vector.c', 'points_vector.c')
