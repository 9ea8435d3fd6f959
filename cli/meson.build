# The manifest reader stands alone, so that a fuzzer can be built from it.
manifest_sources = files(
  'dataset/dataset.c',
  'dataset/list.c',
  'dataset/manifest.c',
  'dataset/manifest_parse.c',
  'dataset/sections.c',
  'dataset/table.c',
  'output.c',
  'path.c',
  'suffixes.c',
  'text.c',
)
cli_sources = manifest_sources + files(
  '../proto/suggest.c',
  'arguments.c',
  'catalogue.c',
  'command.c',
  'commands.c',
  'dataset/filter.c',
  'dataset/folder.c',
  'dataset/gather.c',
  'dataset/nnunet.c',
  'dataset/pairs.c',
  'dataset/parts.c',
  'dataset/series.c',
  'dataset/work.c',
  'describe.c',
  'descriptor.c',
  'form.c',
  'info.c',
  'nearest.c',
  'operate.c',
  'ops.c',
  'parameters.c',
  'pool.c',
  'preview/canvas.c',
  'preview/preview.c',
  'preview/sheet.c',
  'preview/slices.c',
  'progress.c',
  'quantile.c',
  'run/batch.c',
  'run/discover.c',
  'run/execute.c',
  'run/invert.c',
  'run/origins.c',
  'run/outputs.c',
  'run/passes.c',
  'run/pictures.c',
  'run/records.c',
  'run/report.c',
  'run/resume.c',
  'run/run.c',
  'run/shard.c',
  'run/slurm.c',
  'shell/complete.c',
  'stats/findings.c',
  'stats/stats.c',
  'stats/study.c',
  'stats/tables.c',
  'stats/values.c',
)
cli_include = include_directories('.')
cli_dependencies = [
  cc.find_library('csv', has_headers: 'csv.h'), dependency('iconv'), jansson, libm, os, xxhash,
]
subdir('machine')

cli = declare_dependency(
  link_with: static_library('cli', cli_sources, dependencies: [corelane] + cli_dependencies),
  include_directories: cli_include,
  dependencies: [corelane] + cli_dependencies,
)
corelane_command = executable(
  'corelane',
  'main.c',
  dependencies: cli,
  install: true,
  install_rpath: rpath_origin / '..' / get_option('libdir'),
)

manual_pages = []
if meson.can_run_host_binaries()
  manual_pages += custom_target(
    output: 'corelane.1',
    command: executable('manual', 'shell/manual.c', dependencies: cli),
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif
install_data(
  'shell/corelane.bash',
  'shell/corelane.zsh',
  'shell/corelane.fish',
  rename: [
    'bash-completion/completions/corelane',
    'zsh/site-functions/_corelane',
    'fish/vendor_completions.d/corelane.fish',
  ],
  install_dir: get_option('datadir'),
)
