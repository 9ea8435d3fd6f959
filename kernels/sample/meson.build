family_ops = [
  'one_of',
  'random_apply',
  'random_order',
  'some_of',
]
kernel_sources += files('choice.c')
