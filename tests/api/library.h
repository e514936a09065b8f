/* Functions defined in a shared library. */
#ifndef TESTS_API_LIBRARY_H
#define TESTS_API_LIBRARY_H

#include <lpf/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Sums the pids into process 0's output, an unsigned. */
void library_sum_pids(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args);

/* A function of the library that has no symbol in its dynamic table. It does the same. */
lpf_spmd_t library_get_static_function(void);

#ifdef __cplusplus
}
#endif

#endif
