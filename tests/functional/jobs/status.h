#ifndef TESTS_FUNCTIONAL_JOBS_STATUS_H
#define TESTS_FUNCTIONAL_JOBS_STATUS_H

/* Exit statuses that no other part of a job returns. */
enum { section_failed = 42, requirement_failed = 70 };

#endif
