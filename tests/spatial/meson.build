test(
  'spatial_engines',
  executable(
    'test_engines',
    'test_engines.c',
    link_args: '-Wl,--wrap=threads_for_cost',
    dependencies: [kernels, support],
  ),
  suite: 'spatial',
  timeout: 120,
)
test(
  'spatial_zoom',
  executable('test_zoom', 'test_zoom.c', dependencies: [corelane, support]),
  depends: helper_programs,
  suite: 'spatial',
  timeout: 120,
)
