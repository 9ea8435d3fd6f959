builtin_ops = []
foreach name : op_names
  builtin_ops += 'X(@0@)'.format(name)
endforeach
configure_file(input: 'builtin.h.in', output: 'builtin.h', configuration: {'ops': ' '.join(builtin_ops)})

# All but main.c, so that tests can run a job in their own process.
executor = declare_dependency(
  link_whole: static_library(
    'executor',
    files(
      'allowance.c', 'arguments.c', 'catalogue.c', 'catalogue_json.c',
      'drive.c', 'index_map.c', 'job.c', 'members.c',
      'meter.c', 'node.c', 'outputs.c', 'phases.c', 'plugin_v1.c', 'plugins.c', 'program.c', 'provenance.c',
      'scratch.c', 'settings.c', 'split.c', 'value.c',
      'bind/bind.c', 'bind/decode.c', 'bind/endpoints.c', 'bind/kinds.c', 'bind/lone.c',
      'bind/mapped.c',
      'plan/call.c', 'plan/draft.c', 'plan/follow.c', 'plan/geometry.c', 'plan/grids.c', 'plan/keys.c',
      'plan/lazy.c', 'plan/lower.c', 'plan/plan.c', 'plan/results.c', 'plan/separate.c',
      'plan/whole_sample.c',
      'pull/demand.c', 'pull/describe.c', 'pull/files.c', 'pull/keeping.c', 'pull/padding.c',
      'pull/pull.c', 'pull/puller.c', 'pull/schedule.c', 'pull/spill.c', 'pull/survey.c',
      'pull/tiles.c',
    ),
    include_directories: kernel_include,
    dependencies: [kernel_dependencies, xxhash.partial_dependency(compile_args: true, includes: true)],
  ),
  dependencies: kernels,
)

worker_program = executable(
  'corelane-worker',
  files('affinity.c', 'main.c'),
  dependencies: executor,
  export_dynamic: true, # plug-ins call the functions of corelane_plugin.h
  install: true,
  install_dir: helper_dir,
)

# The worker looks for these in its own folder.
module_libraries = []
foreach name, module : format_modules
  is_built = true
  foreach dependency : module['dependencies']
    is_built = is_built and dependency.found()
  endforeach
  summary(name, is_built, section: 'Formats', bool_yn: true)
  if is_built
    module_libraries += shared_library(
      'corelane-' + name,
      module['sources'],
      name_prefix: '',
      name_suffix: 'so',
      dependencies: [kernels] + module['dependencies'],
      link_args: cc.get_supported_link_arguments('-Wl,--gc-sections'),
      install: true,
      install_dir: helper_dir,
    )
  endif
endforeach
module_dir = meson.current_build_dir()
