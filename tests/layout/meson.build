test(
  'layout_kernels',
  executable('test_layout_kernels', 'test_kernels.c', dependencies: local_job),
  suite: 'layout',
)
