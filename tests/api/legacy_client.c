/* Built as C99 and as C++11. It declares the identifiers that the headers must not reserve. */
#define LPF_CORE_IMPL_ID 1
#define LPF_CORE_MPI_USES_mpimsg 1

#include <lpf/abort.h>
#include <lpf/noc.h>
#include <lpf/pthread.h>

#if _LPF_VERSION != 202000L || _LPF_INCLUSIVE_MEMORY != 202000L || defined _LPF_EXCLUSIVE_MEMORY
#error "wrong version macros"
#endif
#if defined min || defined max
#error "min and max belong to the client"
#endif

enum { LPF, lpf, lpf_spmd, lpf_rc, lpf_err, lpf_data, bsplib, pthread, mpirma, mpimsg };
enum { hybrid, ibverbs, min, max };

#ifdef __cplusplus
extern "C" lpf_err_t exec_from_cxx11(lpf_spmd_t spmd, void* output, size_t size) {
#else
lpf_err_t exec_from_c99(lpf_spmd_t spmd, void* output, size_t size) {
#endif
  const struct lpf_args args = {NULL, 0, output, size, NULL, 0};
  return lpf_exec(LPF_ROOT, LPF_MAX_P, spmd, args);
}
