linalg_tests = executable(
  'test_linalg',
  files('drive.c', 'main.c', 'test_blas.c', 'test_bmm.c', 'test_solve.c'),
  dependencies: [kernels, support],
)
test(
  'linalg',
  linalg_tests,
  env: {'OPENBLAS_NUM_THREADS': '1', 'OMP_NUM_THREADS': '1'},
  suite: 'linalg',
  timeout: 300,
)
