family_ops = [
  'concat_items',
  'copy_items',
  'delete_items',
  'one_of',
  'random_apply',
  'random_order',
  'select_items',
  'some_of',
  'split_dim',
]
kernel_sources += files('choice.c')
