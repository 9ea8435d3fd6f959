package_files = [
  '__init__.py',
  'datasets.py',
  'feeds.py',
  'image_folder.py',
  'iterator.py',
  'kernel_feed.py',
  'monai_compose.py',
  'monai_datasets.py',
  'monai_inverse.py',
  'monai_origin.py',
  'monai_recipe.py',
  'sources.py',
  'workers.py',
]

foreach name : package_files
  fs.copyfile(
    name,
    install: true,
    install_dir: python_dir / '_dropin',
    install_tag: 'python-runtime',
  )
endforeach
