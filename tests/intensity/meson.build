test(
  'measure',
  executable('test_measure', 'test_measure.c', dependencies: [kernels, support]),
  suite: 'intensity',
  timeout: 120,
)
