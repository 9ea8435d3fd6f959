project(
  'corelane',
  'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: [
    'c_std=gnu11',
    'cpp_std=c++17',
    'buildtype=release',
    'warning_level=2',
    'pkgconfig.relocatable=true',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DCORELANE_VERSION="@0@"'.format(meson.project_version()),
  '-fvisibility=hidden',
  # A multiply and an add fuse only where the source asks, so compilers agree on the bytes.
  '-ffp-contract=off',
  '-fno-math-errno',
  '-Wshadow',
  '-Wvla',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wformat=2',
  '-Wno-missing-field-initializers',
  cc.get_supported_arguments('-Wno-format-truncation', '-Wno-psabi'),
  language: 'c',
)

add_project_arguments('-fvisibility=hidden', '-Wshadow', language: 'cpp')

root_include = include_directories('.', 'proto/include')
helper_dir = get_option('libdir') / 'corelane'

libm = cc.find_library('m', required: false)
libdl = cc.find_library('dl', required: false)
threads = dependency('threads')
jansson = dependency('jansson')
msgpack = dependency('msgpack-c', 'msgpack', include_type: 'system')
xxhash = dependency('libxxhash')

fs = import('fs')
foreach folder : ['proto', 'kernels', 'worker', 'scheduler', 'client', 'cli', 'python', 'examples']
  subdir(folder)
endforeach
if get_option('tests')
  subdir('tests')
endif
