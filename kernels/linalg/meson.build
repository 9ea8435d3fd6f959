family_ops = [
  'bmm', 'cholesky', 'det', 'eigh', 'eigvalsh', 'inv', 'lstsq', 'solve', 'solve_triangular',
]
kernel_sources += files(
  'batch.c', 'blas.c', 'blas_report.c', 'blocked_cholesky.c', 'dense_plain.c', 'eigen.c',
  'lapack.c', 'large.c', 'lu.c', 'outcomes.c', 'problem_step.c', 'product.c',
)
vector_sources += files('dense_f32.c', 'dense_f64.c')

blas = []
foreach name : get_option('blas')
  blas += dependency(name)
endforeach
kernel_dependencies += blas + [libdl]
