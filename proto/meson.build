os_sources = files('common/common.c', 'common/folders.c')
os_dependencies = [threads]
if is_darwin
  os_sources += files('darwin/system.c')
else
  os_sources += files('linux/cgroups.c', 'linux/system.c', 'linux/waiting.c')
endif
if back_end == 'linux'
  os_sources += files(
    'linux/cpus.c', 'linux/descriptors.c', 'linux/memory.c', 'linux/process.c', 'linux/reports.c',
  )
else
  os_sources += files(
    'posix/descriptors.c', 'posix/forks.c', 'posix/lacking.c', 'posix/memory.c', 'posix/notifier.c',
    'posix/process.c', 'posix/threads.c',
  )
  os_dependencies += cc.find_library('rt', required: false) # shm_open, before glibc 2.34
endif

# The back end of os.h stands alone, since the command and the Python extension use it too.
os = declare_dependency(
  link_with: static_library(
    'os',
    os_sources,
    include_directories: root_include,
    dependencies: os_dependencies,
    pic: true,
  ),
  include_directories: root_include,
  dependencies: os_dependencies,
)

proto_library = static_library(
  'proto',
  files(
    'channel.c', 'codec.c', 'cursor.c', 'error.c', 'footprint.c', 'leftovers.c', 'message.c',
    'program.c', 'rank.c', 'shared.c', 'suggest.c', 'supply.c', 'table.c', 'task.c', 'view.c',
    'view_change.c', 'warnings.c', 'writer.c',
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
