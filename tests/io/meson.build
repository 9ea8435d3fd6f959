io_support = static_library('io_support', 'files.c', dependencies: [kernels, support])
foreach name : ['nifti', 'npy', 'deflate', 'gzip', 'pictures', 'source', 'output', 'boxes', 'facts', 'table']
  test(
    'io_' + name,
    executable(
      'test_io_' + name,
      'test_' + name + '.c',
      link_with: io_support,
      dependencies: [kernels, support],
    ),
    env: test_env,
    depends: module_libraries,
    suite: 'io',
  )
endforeach
