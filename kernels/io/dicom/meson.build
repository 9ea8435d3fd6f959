# GDCM has no pkg-config file, and Debian's CMake files fail unless its tools are installed too.
gdcm = dependency('', required: false)
if add_languages('cpp', required: get_option('dicom'), native: false)
  cpp = meson.get_compiler('cpp')
  foreach root : get_option('gdcm_roots') + ['/usr/local', '/usr']
    foreach version : ['3.2', '3.1', '3.0']
      folder = root / 'include' / 'gdcm-' + version
      if not gdcm.found() and fs.exists(folder / 'gdcmJPEGCodec.h')
        libraries = []
        foreach name : ['gdcmMSFF', 'gdcmDSED', 'gdcmCommon']
          libraries += cpp.find_library(name, dirs: root == '/usr' ? [] : root / 'lib')
        endforeach
        gdcm = declare_dependency(
          include_directories: include_directories(folder, is_system: true),
          dependencies: libraries,
        )
      endif
    endforeach
  endforeach
endif
assert(gdcm.found() or not get_option('dicom').enabled(), 'GDCM 3 was not found; see gdcm_roots')

# All but the codec, for which the fuzzer has a stand-in.
dicom_sources = files(
  'contents.c', 'elements.c', 'file.c', 'folder.c', 'index.c', 'listing.c', 'monai.c', 'mosaic.c',
  'patient.c', 'pixels.c', 'read.c', 'segments.c', 'series.c', 'stream.c', 'tags.c', 'timing.c',
  'values.c', 'volume.c',
)
format_modules += {
  'dicom': {
    'sources': dicom_sources + files('codec.cpp', 'jpeg_faults.c'),
    'dependencies': [gdcm],
  },
}
