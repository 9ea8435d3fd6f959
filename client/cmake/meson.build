# Meson's own cmake module is not used, because it needs CMake to be installed.
libdir_to_prefix = get_option('prefix')
if not fs.is_absolute(get_option('libdir'))
  libdir_to_prefix = ''
  foreach _ : get_option('libdir').split('/')
    libdir_to_prefix = libdir_to_prefix / '..'
  endforeach
endif

foreach name : ['corelane-config.cmake', 'corelane-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {
      'includedir': libdir_to_prefix / get_option('includedir'),
      'library': is_darwin ? 'libcorelane.0.dylib' : 'libcorelane.so.0',
      'version': meson.project_version(),
    },
    install_dir: get_option('libdir') / 'cmake/corelane',
  )
endforeach
