test(
  'spatial_engines',
  executable('test_engines', 'test_engines.c', dependencies: [kernels, support]),
  suite: 'spatial',
  timeout: 120,
)
