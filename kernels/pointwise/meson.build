family_ops = []
kernel_sources += files(
  'cast_plain.c',
  'copy_plain.c',
  'math_integer.c',
  'math_plain.c',
  'pass.c',
  'program.c',
  'stage.c',
  'walk.c',
)
