/**
 * @file
 * Ending a whole job from one process.
 */
#ifndef LPF_ABORT_H
#define LPF_ABORT_H

#include <lpf/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/** 2: lpf_abort() ends the job, on every engine. */
extern const int LPF_HAS_ABORT;

/**
 * Ends every process of the job with exit status 6, running no destructors or exit handlers.
 *
 * Any one process may call it. It flushes the caller's standard output and does not return.
 */
lpf_err_t(lpf_abort)(lpf_t ctx); /* The parentheses suppress the debug layer's macro. */

#ifdef __cplusplus
}
#endif

#endif
