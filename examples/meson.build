# Each program, with the arguments that make it a quick test. It checks its own results.
example_arguments = {
  'bmm': ['0', '0', '6', '150'],
  'diamond': [],
  'phantoms': [meson.current_build_dir() / 'scans', '2', '32'],
  'solve': ['1', '1', '100'],
  'zoom': ['0', '0', '20', '40'],
}

examples = {}
foreach name, arguments : example_arguments
  examples += {name: executable(name, name + '.c', dependencies: [corelane, libm])}
  if get_option('tests')
    test('example_' + name, examples[name], args: arguments, suite: 'examples')
  endif
endforeach

# tests/python runs these, on files that it makes.
foreach name : ['loader', 'tensor_fit', 'tiled_cholesky']
  executable(name, name + '.c', dependencies: corelane)
endforeach

# docs/plugins.md and tests/worker run these.
example_plugins = []
foreach name : ['gamma', 'local_max']
  example_plugins += shared_module(
    name,
    'plugin' / name + '.c',
    name_prefix: '',
    include_directories: [kernel_include, root_include],
    dependencies: libm,
  )
endforeach
