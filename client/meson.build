client_sources = files(
  'canonical.c', 'counters.c', 'dlpack.c', 'draft.c', 'file.c', 'gather.c', 'graph.c', 'job.c',
  'json.c', 'launch.c', 'lease.c', 'library.c', 'outputs.c', 'params.c', 'path.c', 'pipeline.c',
  'pool.c', 'pool_close.c', 'pool_open.c', 'pool_report.c', 'profile.c', 'receive.c', 'results.c',
  'stages.c', 'step_totals.c', 'submit.c', 'tensor.c', 'tensor_ref.c', 'trace.c', 'wait.c',
  'loader/batch.c', 'loader/cache.c', 'loader/deliver.c', 'loader/entry_record.c',
  'loader/folder.c', 'loader/forecast.c', 'loader/items.c', 'loader/loader.c', 'loader/order.c',
  'loader/position.c', 'loader/prefetch.c', 'loader/program.c', 'loader/queue.c', 'loader/settle.c',
  'loader/stamps.c', 'loader/state.c', 'loader/tally.c', 'loader/warned.c', 'loader/widen.c',
  'ordering/footprint_set.c', 'ordering/ledger.c',
  'python/host.c', 'python/inputs.c', 'python/template.c', 'python/worker.c',
  'yaml/document.c', 'yaml/program.c', 'yaml/roles.c', 'yaml/typing.c',
)
client_include = include_directories('include', '../proto/include')
client_dependencies = [
  proto, jansson, libdl, libm, threads, xxhash.partial_dependency(compile_args: true),
  dependency('yaml-0.1'),
]

version_script = meson.current_source_dir() / 'corelane.map'
libcorelane = shared_library(
  'corelane',
  client_sources,
  include_directories: client_include,
  implicit_include_directories: false,
  dependencies: client_dependencies,
  link_args: is_darwin ? [] : '-Wl,--version-script=' + version_script,
  link_depends: version_script,
  version: meson.project_version(),
  soversion: 0,
  install: true,
)
corelane = declare_dependency(link_with: libcorelane, include_directories: client_include)
helper_programs = [coordinator_program, worker_program]

install_headers('include/corelane.h', 'include/corelane_graph.h', 'include/corelane_loader.h')
import('pkgconfig').generate(libcorelane, description: 'Tensor jobs on pinned worker processes')
subdir('cmake')
