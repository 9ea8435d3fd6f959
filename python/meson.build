# The extension uses the limited API, so any Python's headers from 3.11 on serve all of them.
# Meson's python module is not used: before 1.2.3 it cannot inspect Python 3.12.
python = find_program('python3', required: get_option('python'))
has_python = false
if python.found()
  python_facts = run_command(
    python,
    'locate.py',
    get_option('prefix'),
    get_option('libdir'),
    get_option('python_dir'),
    check: true,
  ).stdout().split('\n')
  python_flags = ['-isystem', python_facts[0]]
  python_dir = python_facts[1]
  python_to_libdir = python_facts[2]
  has_python = (
    python_facts[3].version_compare('>=3.11')
    and cc.has_header('Python.h', args: python_flags)
  )
  get_option('python').require(has_python, error_message: 'needs Python 3.11 or later and Python.h')
endif

native_sources = files(
  'src/arguments.c',
  'src/batch.c',
  'src/errors.c',
  'src/fork.c',
  'src/job.c',
  'src/loader.c',
  'src/module.c',
  'src/pipeline.c',
  'src/pool.c',
  'src/pool_handle.c',
  'src/python_worker.c',
  'src/template.c',
  'src/tensor.c',
)
if has_python
  subdir('corelane')
endif
