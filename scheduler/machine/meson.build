hwloc = dependency('hwloc', version: '>=2.5', include_type: 'system')
machine = declare_dependency(
  link_with: static_library(
    'machine',
    files(
      'cores.c', 'launcher.c', 'layout.c', 'memory.c', 'place.c', 'planner.c', 'report.c',
      'topology.c',
    ),
    dependencies: [proto, hwloc, jansson, libm],
  ),
  dependencies: [proto, hwloc, jansson, libm],
)
