cmocka = dependency('cmocka')
if cmocka.version().version_compare('>=2')
  # What it deprecates has no replacement in cmocka 1.
  cmocka = declare_dependency(
    compile_args: '-Wno-deprecated-declarations',
    dependencies: cmocka,
  )
endif
support = declare_dependency(
  link_with: static_library(
    'support',
    'support/check.c',
    include_directories: root_include,
    dependencies: [cmocka, os],
  ),
  include_directories: root_include,
  dependencies: [cmocka, libm],
)
local_job = declare_dependency(
  link_with: static_library(
    'local_job',
    'support/local_job.c',
    dependencies: [executor.partial_dependency(compile_args: true, includes: true), corelane, support],
  ),
  dependencies: [executor, corelane, support],
)
test(
  'local_job',
  executable('test_local_job', 'support/test_local_job.c', dependencies: local_job),
  suite: 'support',
)

test_env = environment({
  'CORELANE_TEST_DATA': meson.project_source_root() / '../shared/data',
  'CORELANE_MODULES': module_dir, # for tests that read files in their own process
})

foreach folder : [
  'proto', 'harness', 'spatial', 'layout', 'linalg', 'pointwise', 'intensity', 'io', 'machine',
  'worker', 'sim', 'client', 'loader', 'cli', 'fuzz', 'bench',
]
  subdir(folder)
endforeach
