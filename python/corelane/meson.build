package_files = [
  '__init__.py',
  '_array.py',
  '_batch.py',
  '_calls.py',
  '_conversion.py',
  '_errors.py',
  '_failures.py',
  '_fingerprint.py',
  '_folders.py',
  '_future.py',
  '_grids.py',
  '_inputs.py',
  '_loader.py',
  '_native.pyi',
  '_nnunet.py',
  '_order.py',
  '_os.py',
  '_own_pool.py',
  '_packing.py',
  '_pipeline.py',
  '_pool.py',
  '_pool_base.py',
  '_python_group.py',
  '_python_worker.py',
  '_ranks.py',
  '_remote_errors.py',
  '_results.py',
  '_samples.py',
  '_seeding.py',
  '_shared_pool.py',
  '_steps.py',
  '_template.py',
  '_text.py',
  '_torchvision.py',
  '_torchvision_steps.py',
  '_values.py',
  '_views.py',
  '_worker_init.py',
  'monai.py',
  'py.typed',
  'torch.py',
]

# The copies make the build folder importable: PYTHONPATH=build/python.
foreach name : package_files
  fs.copyfile(name, install: true, install_dir: python_dir, install_tag: 'python-runtime')
endforeach
subdir('_dropin')
subdir('_monai')

shared_module(
  '_native',
  native_sources,
  name_prefix: '',
  name_suffix: 'abi3.so',
  c_args: python_flags,
  dependencies: [corelane, libm, os],
  install: true,
  install_dir: python_dir,
  install_rpath: rpath_origin / python_to_libdir,
  install_tag: 'python-runtime',
)
