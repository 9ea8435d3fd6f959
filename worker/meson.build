builtin_ops = []
foreach name : op_names
  builtin_ops += 'X(@0@)'.format(name)
endforeach
configure_file(input: 'builtin.h.in', output: 'builtin.h', configuration: {'ops': ' '.join(builtin_ops)})

worker_program = executable(
  'corelane-worker',
  files(
    'arguments.c', 'binding.c', 'catalogue.c', 'endpoints.c', 'invoke.c', 'job.c', 'keys.c',
    'main.c', 'mapped.c', 'outputs.c', 'program.c', 'scratch.c', 'steps.c', 'supply.c', 'value.c',
    'window.c',
  ),
  dependencies: [kernels, libdl],
  export_dynamic: true, # plug-ins call the functions of corelane_plugin.h
  install: true,
  install_dir: helper_dir,
)
