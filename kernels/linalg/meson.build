family_ops = []
kernel_sources += files('blas.c')

blas = []
foreach name : get_option('blas')
  blas += dependency(name)
endforeach
kernel_dependencies += blas + [libdl]
