/* Makes an executable of a job, which may be in a shared library. */
#include "job.h"

int main(int argc, char** argv) { return job_main(argc, argv); }
