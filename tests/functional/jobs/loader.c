/* loader LIBRARY [ARGUMENT]...: a program that knows nothing of LPF or MPI, and loads a job. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  if (library == NULL) {
    fprintf(stderr, "%s\n", dlerror());
    return 127;
  }
  int (*job_main)(int, char**) = NULL;
  *(void**)&job_main = dlsym(library, "job_main");
  return job_main(argc - 1, argv + 1);
}
