foreach name : ['resample', 'warp']
  program = executable(
    'test_' + name,
    'test_' + name + '.c',
    'drive.c',
    link_args: '-Wl,--wrap=threads_for_cost',
    dependencies: [kernels, support],
  )
  test('spatial_' + name, program, suite: 'spatial', timeout: 120)
endforeach
test(
  'spatial_zoom',
  executable('test_zoom', 'test_zoom.c', dependencies: [corelane, support]),
  depends: helper_programs,
  suite: 'spatial',
  timeout: 120,
)
