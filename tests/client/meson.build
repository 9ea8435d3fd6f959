test_plugin = shared_module(
  'test_plugin',
  'plugin.c',
  include_directories: [kernel_include, root_include],
)
plugin_flag = '-DTEST_PLUGIN="@0@"'.format(test_plugin.full_path())
rig = declare_dependency(
  link_with: static_library('rig', 'rig.c', c_args: plugin_flag, dependencies: [corelane, jansson, support]),
  compile_args: plugin_flag,
  dependencies: [corelane, jansson, support, threads],
)

foreach name : ['jobs', 'memory', 'segments', 'faults', 'host', 'threads', 'cores', 'pipeline_text', 'chains', 'order', 'graphs']
  test(
    'client_' + name,
    executable('test_client_' + name, 'test_' + name + '.c', dependencies: rig),
    depends: helper_programs + test_plugin,
    suite: name == 'threads' ? ['client', 'threads'] : 'client',
    timeout: 120,
  )
endforeach

test(
  'client_footprints',
  executable(
    'test_client_footprints',
    ['test_footprints.c', '../../client/ordering/footprint_set.c'],
    dependencies: [proto, support],
  ),
  suite: 'client',
)

# A sanitizer's runtime must come first in a process, and has an allocator of its own.
if get_option('b_sanitize') == 'none'
  inject = shared_module('inject', 'inject.c', c_args: '-U_FORTIFY_SOURCE', dependencies: libdl)
  scenario = executable(
    'corelane-scenario',
    'scenario.c',
    include_directories: root_include,
    dependencies: corelane,
  )
  test(
    'client_injection',
    executable(
      'test_client_injection',
      'test_injection.c',
      c_args: [
        '-DINJECT_LIBRARY="@0@"'.format(inject.full_path()),
        '-DSCENARIO_PROGRAM="@0@"'.format(scenario.full_path()),
      ],
      dependencies: rig,
    ),
    depends: helper_programs + [inject, scenario],
    suite: 'client',
    timeout: 120,
  )
endif
