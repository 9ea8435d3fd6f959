/* The vector kernels for float32. */
#include "kernels/simd/vec.h"

typedef float real;
typedef int32_t lane_int;
typedef vf32 vec;
typedef vi32 vec_int;
#define VEC(function) vf32_##function
#define DENSE_TABLE dense_f32

#include "kernels/linalg/dense_tmpl.h"
