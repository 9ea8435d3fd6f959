family_ops = [
  'center_crop',
  'center_spatial_crop',
  'crop_foreground',
  'flip',
  'orientation',
  'pos_neg_index',
  'rand_crop_by_pos_neg_label',
  'rand_flip',
  'rand_rotate90',
  'rand_spatial_crop',
  'random_horizontal_flip',
  'resize_with_pad_or_crop',
  'rotate90',
  'spatial_crop',
  'spatial_pad',
]
kernel_sources += files('axes.c', 'class_index.c', 'marks_plain.c', 'mask.c', 'region.c')
vector_sources += files('marks_vector.c')
