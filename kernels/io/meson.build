family_ops = ['decode', 'list_files', 'list_series']
kernel_sources += files(
  'axis_choice.c',
  'bit_field_plain.c',
  'convert.c',
  'deflate_floats.c',
  'dicom.c',
  'exif.c',
  'facts.c',
  'format.c',
  'format_table.c',
  'gzip_read.c',
  'gzip_write.c',
  'input.c',
  'jpeg_huffman.c',
  'jpeg_read.c',
  'jpeg_write.c',
  'list_output.c',
  'load.c',
  'metaimage_names.c',
  'metaimage_read.c',
  'metaimage_write.c',
  'module.c',
  'monai_axes.c',
  'monai_readers.c',
  'nifti_affine.c',
  'nifti_facts.c',
  'nifti_read.c',
  'nifti_write.c',
  'npy_read.c',
  'npy_write.c',
  'nrrd_geometry.c',
  'nrrd_names.c',
  'nrrd_read.c',
  'nrrd_write.c',
  'output.c',
  'output_folder.c',
  'picture.c',
  'placement.c',
  'png_read.c',
  'png_write.c',
  'raw_read.c',
  'raw_write.c',
  'reader.c',
  'reader_open.c',
  'sink.c',
  'source.c',
  'stack.c',
  'suffix.c',
  'tasks.c',
  'text_elements.c',
  'text_header.c',
  'tiff.c',
  'units.c',
  'volume_read.c',
  'volume_write.c',
  'webp.c',
  'zarr.c',
)
vector_sources += files('bit_field_vector.c')
kernel_dependencies += [
  dependency('libisal'),
  dependency('libjpeg'),
  dependency('libpng', include_type: 'system'),
  dependency('zlib'),
]

# The formats that load on first use (module.h). One is built if all its libraries are found.
format_modules = {}
format_modules += {
  'tiff': {
    'sources': files(
      'tiff/blocks.c', 'tiff/description.c', 'tiff/handle.c', 'tiff/imagej.c', 'tiff/ome.c',
      'tiff/open.c', 'tiff/page.c', 'tiff/tifffile.c', 'tiff/write.c',
    ),
    'dependencies': [
      dependency('libtiff-4', version: '>=4.5', include_type: 'system', required: get_option('tiff')),
      dependency('expat', required: get_option('tiff')),
    ],
  },
}
format_modules += {
  'webp': {
    'sources': files('webp_read.c'),
    'dependencies': [dependency('libwebp', required: get_option('webp'))],
  },
}
format_modules += {
  'zarr': {
    'sources': files(
      'zarr/array.c', 'zarr/chunks.c', 'zarr/codecs.c', 'zarr/copy.c', 'zarr/geometry.c',
      'zarr/node.c', 'zarr/occupant.c', 'zarr/read.c', 'zarr/store.c', 'zarr/write.c',
    ),
    'dependencies': [
      dependency('blosc', version: '>=1.21', required: get_option('zarr')),
      dependency('liblz4', required: get_option('zarr')),
      dependency('libzstd', required: get_option('zarr')),
    ],
  },
}
subdir('dicom')
