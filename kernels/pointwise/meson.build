family_ops = [
  'add', 'cast', 'clamp', 'divide', 'multiply', 'sigmoid', 'sigmoid_backward', 'subtract',
]
kernel_sources += files(
  'arithmetic.c',
  'cast_plain.c',
  'convert.c',
  'copy_plain.c',
  'math_integer.c',
  'math_plain.c',
  'pass.c',
  'stage.c',
  'tile_program.c',
  'walk.c',
)
vector_sources += files('cast_vector.c', 'copy_vector.c', 'math_vector.c')
