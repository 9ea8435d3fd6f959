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

is_darwin = host_machine.system() == 'darwin'
assert(
  is_darwin or host_machine.system() == 'linux',
  'proto/ has a system.c only for Linux and macOS; see "The operating system" in docs/architecture.md',
)
back_end = get_option('back_end')
if back_end == 'auto'
  back_end = is_darwin ? 'portable' : 'linux'
endif
assert(not is_darwin or back_end == 'portable', 'macOS has only -Dback_end=portable')
summary('back end', back_end, section: 'Operating system')
if is_darwin
  darwin_dir = meson.current_source_dir() / 'proto/darwin'
  add_project_arguments('-include', darwin_dir / 'glibc.h', '-I' + darwin_dir / 'include', language: 'c')
endif
# In a path to search for libraries, the folder of the file that searches.
rpath_origin = is_darwin ? '@loader_path' : '$ORIGIN'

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
# The tests look at processes through Linux's /proc.
if get_option('tests') and not is_darwin
  subdir('tests')
endif
