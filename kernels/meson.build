# Each family adds to these. An operation NAME is the corelane_operation `op_NAME` in the file NAME.c.
op_names = []
kernel_sources = files('box.c', 'map.c', 'params.c', 'simd/isa.c', 'step.c', 'threads.c')
vector_sources = []
kernel_dependencies = [proto, libdl, libm, threads, jansson]

foreach family : ['spatial', 'layout', 'linalg', 'pointwise', 'array', 'intensity', 'picture', 'post', 'sample', 'io']
  family_ops = []
  subdir(family)
  foreach name : family_ops
    op_names += name
    kernel_sources += files(family / name + '.c')
  endforeach
endforeach

kernel_include = include_directories('include')
vector_flags = {'baseline': []}
if get_option('fuzz')
  # Parsers need no more than the baseline vectors, which saves much of the build.
elif host_machine.cpu_family() == 'x86_64'
  avx2_flags = ['-mavx2', '-mfma', '-mf16c', '-mbmi2']
  vector_flags += {
    'avx2': avx2_flags,
    'avx512': avx2_flags + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl'],
  }
elif host_machine.cpu_family() == 'aarch64'
  vector_flags += {'neon': []}
endif

vector_libraries = []
foreach isa, flags : vector_flags
  vector_libraries += static_library(
    'vector_' + isa,
    vector_sources,
    c_args: flags + ['-DSIMD_' + isa.to_upper(), '-DSIMD_SUFFIX=' + isa],
    include_directories: kernel_include,
    dependencies: kernel_dependencies,
  )
endforeach

# The vector tables are referenced weakly, so their libraries must be linked whole.
kernels = declare_dependency(
  link_with: static_library(
    'kernels',
    kernel_sources,
    include_directories: kernel_include,
    dependencies: kernel_dependencies,
  ),
  link_whole: vector_libraries,
  include_directories: kernel_include,
  dependencies: kernel_dependencies,
)
install_headers(
  'include/corelane_plugin.h',
  'include/corelane_plugin_base.h',
  'include/corelane_plugin_v1.h',
)
