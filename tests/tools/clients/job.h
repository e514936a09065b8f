#ifndef LPF_TESTS_TOOLS_JOB_H
#define LPF_TESTS_TOOLS_JOB_H

#ifdef __cplusplus
extern "C" {
#endif

/* Runs a section on all processes and prints their number. Then the last process does `action`:
   "abort", "signal" (dies of signal `number`), "wait" (forever), or nothing. With "lines" each
   process prints 50 lines of `number` letters, "a" for process 0 and so on. With "turns" they
   print the numbers 0 to 300 in turn, and 299 `number` times more. */
int run_job(const char* action, int number);

#ifdef __cplusplus
}
#endif

#endif
