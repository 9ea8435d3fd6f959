# .ci/fuzz builds and runs these, and seeds.py has their seeds. Without the `fuzz` option they are
# declared but not built, so that editors and linters know their flags.
assert(not get_option('fuzz') or cc.get_id() == 'clang', 'libFuzzer comes with clang; set CC=clang')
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
  dependencies: [kernels] + client_dependencies,
)

fuzz_dicom = declare_dependency(sources: dicom_sources, dependencies: kernels)

fuzz_targets = []
foreach name, dependency : {
  'deflate': kernels,
  'dicom': fuzz_dicom,
  'exif': kernels,
  'file': kernels,
  'manifest': fuzz_manifest,
  'message': proto,
  'pipeline': fuzz_pipeline,
  'zarr': kernels,
}
  fuzz_targets += executable(
    'fuzz_' + name,
    name + '.c',
    link_args: '-fsanitize=fuzzer',
    dependencies: dependency,
    build_by_default: get_option('fuzz'),
  )
endforeach
alias_target('fuzzers', fuzz_targets + module_libraries)
