package_files = [
  '__init__.py',
  '_array.py',
  '_batch.py',
  '_errors.py',
  '_future.py',
  '_inputs.py',
  '_loader.py',
  '_monai.py',
  '_monai_crops.py',
  '_monai_intensity.py',
  '_monai_lazy.py',
  '_monai_loading.py',
  '_monai_sample.py',
  '_monai_settings.py',
  '_monai_spatial.py',
  '_native.pyi',
  '_order.py',
  '_os.py',
  '_own_pool.py',
  '_pipeline.py',
  '_pool.py',
  '_ranks.py',
  '_text.py',
  '_values.py',
  '_worker_init.py',
  'py.typed',
]

# The copies make the build folder importable: PYTHONPATH=build/python.
foreach name : package_files
  fs.copyfile(name, install: true, install_dir: python_dir, install_tag: 'python-runtime')
endforeach

shared_module(
  '_native',
  native_sources,
  name_prefix: '',
  name_suffix: 'abi3.so',
  c_args: python_flags,
  dependencies: [corelane, libm, os],
  install: true,
  install_dir: python_dir,
  install_rpath: '$ORIGIN' / python_to_libdir,
  install_tag: 'python-runtime',
)
