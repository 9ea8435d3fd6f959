cli_sources = files('arguments.c', 'command.c', 'output.c', 'pool.c', 'text.c')
cli_dependencies = [jansson, libm]
if fs.exists('machine/meson.build')
  subdir('machine')
endif

if is_variable('corelane')
  corelane_command = executable(
    'corelane',
    cli_sources + files('main.c'),
    dependencies: [corelane] + cli_dependencies,
    install: true,
    install_rpath: '$ORIGIN/..' / get_option('libdir'),
  )
endif
