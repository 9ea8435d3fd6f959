bench_dependencies = [corelane, core, libm, threads]
foreach name : get_option('blas')
  bench_dependencies += dependency(name)
endforeach

libxsmm = dependency('libxsmm', version: '<2', required: false)
if libxsmm.found() and not meson.is_cross_build()
  shared_module('bench_libxsmm', 'libxsmm.c', dependencies: [libxsmm] + bench_dependencies)
endif

shared_module(
  'bench',
  files('c_api.c', 'core_cost.c', 'limits.c', 'pending_tiles.c', 'plain_blas.c'),
  # The peak rate is that of fused multiplies and adds.
  c_args: '-ffp-contract=fast',
  dependencies: bench_dependencies,
)
