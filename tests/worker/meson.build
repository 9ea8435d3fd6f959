# jobs.c watches these calls.
watched = []
foreach name : [
  'source_read_box', 'file_read', 'spill_open', 'spill_read', 'survey_add_tile', 'threads_for_cost',
]
  watched += '-Wl,--wrap=' + name
endforeach

worker_jobs = declare_dependency(
  link_whole: static_library(
    'worker_jobs',
    'chains.c',
    'jobs.c',
    dependencies: local_job.partial_dependency(compile_args: true, includes: true),
  ),
  link_with: io_support,
  link_args: watched,
  dependencies: local_job,
)

foreach name : ['bad_plans', 'bind', 'phases', 'plan', 'pull', 'regions']
  test(
    'worker_' + name,
    executable('test_worker_' + name, 'test_' + name + '.c', dependencies: worker_jobs),
    suite: 'worker',
    timeout: 120,
  )
endforeach

plugins = example_plugins + shared_module(
  'worker_plugin',
  'plugin.c',
  include_directories: [kernel_include, root_include],
  dependencies: libm,
)
plugin_paths = []
foreach plugin : plugins
  plugin_paths += '"@0@"'.format(plugin.full_path())
endforeach
test(
  'worker_plugins',
  executable(
    'test_worker_plugins',
    'test_plugins.c',
    c_args: '-DPLUGIN_PATHS=' + ','.join(plugin_paths),
    export_dynamic: true,
    dependencies: worker_jobs,
  ),
  depends: helper_programs + plugins,
  suite: 'worker',
  timeout: 120,
)
