machine_plans = static_library(
  'machine_plans',
  'plans.c',
  c_args: '-DTOPOLOGY_FOLDER="@0@"'.format(meson.current_source_dir() / 'topologies'),
  dependencies: [machine, support],
)
foreach name : ['layout', 'limits', 'properties', 'ranks']
  program = executable(
    'test_' + name,
    'test_' + name + '.c',
    link_with: machine_plans,
    dependencies: [machine, support],
  )
  test(name, program, suite: 'machine', env: test_env)
endforeach
