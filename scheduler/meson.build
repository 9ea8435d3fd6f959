core = declare_dependency(
  link_with: static_library(
    'core',
    files(
      'core/abort.c', 'core/actions.c', 'core/alloc.c', 'core/arena.c', 'core/attempt.c',
      'core/budget.c', 'core/caches.c', 'core/core.c', 'core/dispatch.c', 'core/grant.c',
      'core/graph.c', 'core/groups.c', 'core/lane.c', 'core/load.c', 'core/queue.c',
      'core/schedule.c', 'core/segments.c', 'core/stall.c',
    ),
    dependencies: proto,
  ),
  dependencies: proto,
)
subdir('machine')

coordinator_program = executable(
  'corelane-coordinator',
  files(
    'coordinator.c', 'exit.c', 'link.c', 'listener.c', 'main.c', 'process.c', 'python_process.c',
    'requests.c', 'segment_table.c', 'status.c', 'template.c', 'watch.c',
  ),
  dependencies: [core, machine, jansson, dependency('libuv')],
  install: true,
  install_dir: helper_dir,
)
