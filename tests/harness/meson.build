harness_sources = files(
  'guarded.c',
  'main.c',
  # One file for each family.
  'array.c',
  'bit_field.c',
  'curves.c',
  'layout.c',
  'linalg.c',
  'intensity.c',
  'picture.c',
  'pointwise.c',
  'post.c',
  'simd.c',
  'spatial.c',
)
harness_vector_sources = files('simd_probe.c')

# The AVX-512 sources once more, on portable stand-ins, so that any x86 machine checks them.
# Sanitized builds leave them out, since they would take longer to compile than all the rest.
has_emulated = (
  'avx512' in vector_flags
  and get_option('b_sanitize') == 'none'
  and cc.has_header('simde/x86/avx512.h')
)
harness_libraries = []
if has_emulated
  harness_libraries += static_library(
    'vector_emulated',
    vector_sources + harness_vector_sources,
    c_args: ['-DSIMD_AVX512', '-DSIMD_EMULATED', '-DSIMD_SUFFIX=emulated'],
    override_options: ['optimization=g'],
    include_directories: [kernel_include, include_directories('emulated')],
    dependencies: kernel_dependencies,
  )
endif
foreach isa, flags : vector_flags
  harness_libraries += static_library(
    'probe_' + isa,
    harness_vector_sources,
    c_args: flags + ['-DSIMD_' + isa.to_upper(), '-DSIMD_SUFFIX=' + isa],
    dependencies: proto,
  )
endforeach

harness = executable(
  'harness',
  harness_sources,
  c_args: '-DHARNESS_HAS_EMULATED=@0@'.format(has_emulated.to_int()),
  link_whole: harness_libraries,
  dependencies: [kernels, support],
)
test('harness', harness, suite: 'harness', timeout: 300)
benchmark('harness', harness, args: '--bench', timeout: 300)
