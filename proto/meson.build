# The back end of os.h stands alone, since the command and the Python extension use it too.
os = declare_dependency(
  link_with: static_library(
    'os',
    files(
      'linux/cgroups.c', 'linux/cpus.c', 'linux/descriptors.c', 'linux/folders.c',
      'linux/memory.c', 'linux/process.c', 'linux/reports.c', 'linux/waiting.c',
    ),
    include_directories: root_include,
    dependencies: threads,
    pic: true,
  ),
  include_directories: root_include,
  dependencies: threads,
)

proto_library = static_library(
  'proto',
  files(
    'channel.c', 'codec.c', 'cursor.c', 'error.c', 'footprint.c', 'message.c', 'program.c', 'rank.c',
    'shared.c', 'suggest.c', 'supply.c', 'table.c', 'task.c', 'view.c', 'view_change.c',
    'warnings.c', 'writer.c',
  ),
  include_directories: root_include,
  dependencies: [msgpack, os],
  pic: true,
)
proto = declare_dependency(
  link_with: proto_library,
  include_directories: root_include,
  dependencies: [msgpack, os],
)
install_headers('include/corelane_types.h')
