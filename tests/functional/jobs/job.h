/* What the programs that the functional tests launch have in common. */
#ifndef TESTS_FUNCTIONAL_JOBS_JOB_H
#define TESTS_FUNCTIONAL_JOBS_JOB_H

#include <lpf/core.h>

#include "status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each job defines it, for main.c or loader.c to call. */
int job_main(int argc, char** argv);

/* Exits the process immediately unless `condition` holds. */
#define REQUIRE(condition) \
  ((condition) ? (void)0 : fail_requirement(__FILE__, __LINE__, #condition))
#define SUCCEED(call) REQUIRE((call) == LPF_SUCCESS)
__attribute__((noreturn)) void fail_requirement(const char* file, int line, const char* condition);

/* Prints a line with one unbuffered write. */
__attribute__((format(printf, 1, 2))) void print_line(const char* format, ...);

/* Puts and gets eager and rendezvous messages between all pairs, and verifies the bytes. */
void run_exchange(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs);

/* The same as a section. Process 0 then prints "P processes exchanged the right bytes". */
void run_exchange_and_print(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args);

#ifdef __cplusplus
}
#endif

#endif
