#pragma once

#include <cstdlib>

#include "debug/validator.hpp"
#include "runtime/section.hpp"

// What the C functions of the debug layer have in common.

namespace lpf {

[[noreturn]] inline void abort_process(const SourceLocation& location, std::string_view reason) {
  log_error("{}:{}: {}: {}", location.file, location.line, location.call, reason);
  std::fflush(stdout);
  std::abort();
}

/// Runs `check(DebugValidator&)`, unless the context is in the failure state, where nothing moves.
template <typename Check>
lpf_err_t run_check(const SourceLocation& location, lpf_t ctx, Check&& check) {
  return translate_exceptions(location.call, [&] {
    if (ctx != LPF_ROOT && !Section::is_live(ctx))
      abort_process(location, fmt::format("ctx {} is not the context of a running section", ctx));
    Section& section = get_section(ctx);
    const Context::CallScope scope(section);
    if (section.validator == nullptr)
      section.validator = &section.add_observer<DebugValidator>(section);
    if (!section.has_failed()) check(*section.validator);
  });
}

/// Checks `ctx`, and reports `error` unless it is null.
inline lpf_err_t check_arguments(const SourceLocation& location, lpf_t ctx,
                                 const char* error = nullptr) {
  return run_check(location, ctx, [&](DebugValidator& validator) {
    if (error != nullptr) validator.report_violation(location, "{}", error);
  });
}

/// `call()` sets `*memslot`.
template <typename Call>
lpf_err_t check_registration(const SourceLocation& location, lpf_t ctx, size_t size,
                             const lpf_memslot_t* memslot, Call&& call,
                             SlotKind kind = SlotKind::global) {
  lpf_err_t result = run_check(location, ctx, [&](DebugValidator& validator) {
    if (memslot == nullptr) validator.report_violation(location, "memslot is NULL");
    validator.check_registration(location, kind == SlotKind::non_collective);
  });
  if (result == success) result = call();
  if (result != success) return result;
  return run_check(location, ctx,
                   [&](auto& validator) { validator.record_registration(*memslot, size); });
}

}  // namespace lpf
