test(
  'pass',
  executable('test_pass', 'test_pass.c', dependencies: [kernels, support]),
  suite: 'pointwise',
  timeout: 120,
)
