// The C functions of lpf/plan.h.

#include <lpf/plan.h>

#include "runtime/section.hpp"

using namespace lpf;

lpf_err_t lpf_plan_begin_capture(lpf_t ctx) {
  return call_section(__func__, ctx, [&](Section& section) { return section.begin_capture(); });
}

lpf_err_t lpf_plan_end_capture(lpf_t ctx, lpf_plan_t* plan) {
  set_call_site(ctx, __builtin_return_address(0));
  return call_section(__func__, ctx,
                      [&](Section& section) { return section.end_capture(plan, {}); });
}

lpf_err_t lpf_plan_cancel_capture(lpf_t ctx) {
  return call_section(__func__, ctx, [](Section& section) { section.queue.end_capture(); });
}

lpf_err_t lpf_plan_start(lpf_t ctx, lpf_plan_t plan) {
  return call_section(__func__, ctx, [&](Section& section) { return section.start_plan(plan); });
}

lpf_err_t lpf_plan_test(lpf_t ctx, lpf_plan_t plan, int* done) {
  return call_section(__func__, ctx,
                      [&](Section& section) { return section.test_plan(plan, done); });
}

lpf_err_t lpf_plan_wait(lpf_t ctx, lpf_plan_t plan) {
  const void* call_site = __builtin_return_address(0);
  return call_section(__func__, ctx,
                      [&](Section& section) { return section.wait_for_plan(plan, call_site); });
}

lpf_err_t lpf_plan_destroy(lpf_t ctx, lpf_plan_t plan) {
  return call_section(__func__, ctx, [&](Section& section) { return section.destroy_plan(plan); });
}

int lpf_plan_is_capturing(lpf_t ctx) {
  bool is_capturing = false;
  call_section(__func__, ctx,
               [&](Section& section) { is_capturing = section.queue.is_capturing(); });
  return is_capturing ? 1 : 0;
}
