family_ops = ['bmm', 'solve']
kernel_sources += files('batch.c', 'blas.c', 'dense_plain.c', 'lu.c', 'product.c')
vector_sources += files('dense_f32.c', 'dense_f64.c')

blas = []
foreach name : get_option('blas')
  blas += dependency(name)
endforeach
kernel_dependencies += blas + [libdl]
