linalg_tests = executable(
  'test_linalg',
  files('drive.c', 'main.c', 'test_blas.c', 'test_bmm.c', 'test_solve.c'),
  dependencies: [kernels, support],
)
one_thread = {'OPENBLAS_NUM_THREADS': '1', 'OMP_NUM_THREADS': '1'}
test('linalg', linalg_tests, env: one_thread, suite: ['linalg', 'threads'], timeout: 120)
test(
  'linalg_through_blas',
  linalg_tests,
  env: one_thread + {'CORELANE_ISA': 'baseline'},
  suite: 'linalg',
  timeout: 120,
)
