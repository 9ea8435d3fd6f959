# .ci/fuzz builds and runs these, and seeds.py has their seeds. Without the `fuzz` option they are
# declared but not built, so that editors and linters know their flags.
fuzz_kernels = kernels
if get_option('fuzz')
  assert(cc.get_id() == 'clang', 'libFuzzer comes with clang; set CC=clang')
  # Parsers need no more than the baseline vectors, which saves much of the build.
  fuzz_kernels = declare_dependency(
    link_with: static_library(
      'fuzz_kernels',
      kernel_sources + vector_sources,
      c_args: ['-DSIMD_BASELINE', '-DSIMD_SUFFIX=baseline'],
      include_directories: kernel_include,
      dependencies: kernel_dependencies,
    ),
    include_directories: kernel_include,
    dependencies: kernel_dependencies,
  )
endif
fuzz_manifest = declare_dependency(
  sources: manifest_sources,
  include_directories: [cli_include, include_directories('../../client/include')],
  dependencies: [proto] + cli_dependencies,
)
fuzz_pipeline = declare_dependency(
  sources: client_sources + files(
    '../../worker/arguments.c',
    '../../worker/catalogue.c',
    '../../worker/members.c',
    '../../worker/program.c',
    '../../worker/settings.c',
  ),
  include_directories: [client_include, include_directories('../../worker')],
  dependencies: [fuzz_kernels] + client_dependencies,
)

fuzz_targets = []
foreach name, dependency : {
  'deflate': fuzz_kernels,
  'exif': fuzz_kernels,
  'file': fuzz_kernels,
  'manifest': fuzz_manifest,
  'message': proto,
  'pipeline': fuzz_pipeline,
}
  fuzz_targets += executable(
    'fuzz_' + name,
    name + '.c',
    link_args: '-fsanitize=fuzzer',
    dependencies: dependency,
    build_by_default: get_option('fuzz'),
  )
endforeach
alias_target('fuzzers', fuzz_targets)
