test(
  'measure',
  executable('test_measure', 'test_measure.c', dependencies: local_job),
  suite: 'intensity',
  timeout: 120,
)
