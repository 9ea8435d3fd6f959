/* The vector kernels for float64. */
#include "kernels/simd/vec.h"

typedef double real;
typedef int64_t lane_int;
typedef vf64 vec;
typedef vi64 vec_int;
#define VEC(function) vf64_##function
#define DENSE_TABLE dense_f64

#include "kernels/linalg/dense_tmpl.h"
