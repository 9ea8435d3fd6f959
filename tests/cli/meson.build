gate_plugin = shared_module('gate', 'gate.c', include_directories: [root_include, kernel_include])
drive = static_library('drive', 'drive.c', dependencies: [support, jansson])

cli_test_env = test_env
cli_test_env.set('CORELANE_COMMAND', corelane_command.full_path())
cli_test_env.set('CORELANE_TEST_GATE', gate_plugin.full_path())
cli_test_env.set('CORELANE_TEST_PIPELINES', meson.project_source_root() / 'examples/pipelines')
foreach page : manual_pages
  cli_test_env.set('CORELANE_TEST_MANUAL', page.full_path())
endforeach

foreach name : ['manifest', 'operate', 'resume', 'run']
  dependencies = [support, name == 'manifest' ? cli : jansson]
  test(
    'cli_' + name,
    executable('test_' + name, 'test_' + name + '.c', link_with: drive, dependencies: dependencies),
    env: cli_test_env,
    depends: [corelane_command, gate_plugin] + helper_programs + manual_pages,
    suite: 'cli',
    timeout: 120,
  )
endforeach
