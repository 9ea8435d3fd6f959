package_files = [
  '__init__.py',
  'composes.py',
  'compound.py',
  'converters.py',
  'crops.py',
  'dicom.py',
  'forms.py',
  'intensity.py',
  'items.py',
  'lazy.py',
  'loading.py',
  'post.py',
  'python_step.py',
  'readers.py',
  'sample.py',
  'selecting.py',
  'settings.py',
  'spatial.py',
  'walk.py',
  'wrappers.py',
]

foreach name : package_files
  fs.copyfile(
    name,
    install: true,
    install_dir: python_dir / '_monai',
    install_tag: 'python-runtime',
  )
endforeach
