#pragma once

#ifdef __cplusplus
extern "C" {
#endif

struct lpf_executable {
  const char* linked_engine;  ///< Empty in a universal program.
  int auto_initialize;
  int (*main)(int argc, char** argv, char** envp);
  int argc;
  char** argv;
};

/// Called by start.c before any constructor, the library's own included.
void lpf_prepare_job(const struct lpf_executable* started);

/// Called before main; exits if the job cannot start. It returns on the processes that are to run
/// main. The others run their part of each section here, and then exit.
void lpf_start_job(const struct lpf_executable* started);

#ifdef __cplusplus
}
#endif
