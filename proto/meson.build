proto_library = static_library(
  'proto',
  files(
    'channel.c', 'codec.c', 'cursor.c', 'descriptors.c', 'error.c', 'message.c', 'process_info.c',
    'program.c', 'rank.c', 'shared.c', 'suggest.c', 'table.c', 'task.c', 'view.c', 'warnings.c', 'writer.c',
  ),
  include_directories: root_include,
  dependencies: msgpack,
  pic: true,
)
proto = declare_dependency(
  link_with: proto_library,
  include_directories: root_include,
  dependencies: msgpack,
)
install_headers('include/corelane_types.h')
