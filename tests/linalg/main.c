/* The linear algebra suites, on the instruction set that a worker would choose. Below AVX-512,
 * which CORELANE_ISA can ask for, large products go through the BLAS. */
#include <stdio.h>
#include <stdlib.h>

#include "kernels/linalg/blas_report.h"
#include "kernels/simd/isa.h"
#include "tests/linalg/drive.h"

int main(void) {
    corelane_error err;
    if (isa_select(getenv("CORELANE_ISA"), &err) != CORELANE_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 2;
    }
    json_t *warnings = json_array();
    json_decref(blas_start(1, warnings));
    json_decref(warnings);
    return run_blas_tests() + run_bmm_tests() + run_solve_tests() != 0;
}
