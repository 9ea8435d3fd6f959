proto_library = static_library(
  'proto',
  files('error.c', 'view.c'),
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
