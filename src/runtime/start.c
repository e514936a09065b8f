// Linked into executables with --wrap=main. Taking over here, and not in a constructor of the
// library, lets every process run the program's static constructors first.

#include "runtime/start.h"

extern const int LPF_MPI_AUTO_INITIALIZE;

int __real_main(int argc, char** argv, char** envp);
int __wrap_main(int argc, char** argv, char** envp);

extern char** environ;

static struct lpf_executable describe_executable(int argc, char** argv) {
  return (struct lpf_executable){LPF_LINKED_ENGINE, LPF_MPI_AUTO_INITIALIZE, __real_main, argc,
                                 argv};
}

static void prepare_job(int argc, char** argv, char** envp) {
  (void)envp;
  const struct lpf_executable executable = describe_executable(argc, argv);
  lpf_prepare_job(&executable);
}

// Runs before the constructors of all shared libraries, which may pin this thread or call LPF.
__attribute__((section(".preinit_array"), used)) static void (*preinit_entry)(int, char**,
                                                                              char**) = prepare_job;

int __wrap_main(int argc, char** argv, char** envp) {
  (void)envp;  // Starting MPI changes the environment.
  const struct lpf_executable executable = describe_executable(argc, argv);
  lpf_start_job(&executable);
  return __real_main(argc, argv, environ);
}
