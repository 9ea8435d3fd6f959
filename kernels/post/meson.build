family_ops = [
  'fill_holes',
  'keep_largest_connected_component',
  'label_to_mask',
  'mean_ensemble',
  'remove_small_objects',
  'save_image',
  'softmax',
  'vote_ensemble',
]
kernel_sources += files('ensemble.c', 'objects.c', 'rows_plain.c', 'runs.c')
vector_sources += files('rows_vector.c')
