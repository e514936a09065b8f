/**
 * @file
 * Starting a section. Part of lpf/lpf.hpp.
 */
#ifndef LPF_RUN_HPP
#define LPF_RUN_HPP

#include <lpf/core.h>

#include <exception>
#include <lpf/section.hpp>
#include <lpf/traits.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace lpf {
inline namespace v2 {

namespace detail {

template <typename T>
void pack(std::string& packed, const T& value) {
  if constexpr (is_sequence<T>) {
    pack(packed, value.size());
    if (!value.empty())
      packed.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]);
  } else {
    packed.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
}

template <typename T>
T unpack(std::string_view& packed) {
  T value{};
  if constexpr (is_sequence<T>) {
    value.resize(unpack<std::size_t>(packed));
    packed.remove_prefix(
        packed.copy(reinterpret_cast<char*>(value.data()), value.size() * sizeof value[0]));
  } else {
    packed.remove_prefix(packed.copy(reinterpret_cast<char*>(&value), sizeof value));
  }
  return value;
}

template <typename Body, typename = void>
inline constexpr bool is_function = false;
template <typename Body>
inline constexpr bool
    is_function<Body, std::enable_if_t<std::is_pointer_v<decltype(+std::declval<Body>())>>> = true;

/** Declared only, to detect the classes whose destructors use their section. */
template <typename T>
std::true_type needs_section(const Slot<T>*);
template <typename T>
std::true_type needs_section(const Queue<T>*);
std::true_type needs_section(const Plan*);
std::true_type needs_section(const Group*);
std::false_type needs_section(const void*);

/** The return value or the exception of process 0. */
template <typename Result>
struct RunResult {
  std::optional<std::conditional_t<std::is_void_v<Result>, bool, Result>> result;
  std::exception_ptr exception;
};

/** A rehook matches no sync, so the section fails unless all processes have caught @p error. */
inline void confirm_collective_error(lpf_t ctx, const CollectiveError& error) {
  const lpf_spmd_t do_nothing = [](lpf_t, lpf_pid_t, lpf_pid_t, lpf_args_t) {};
  if (lpf_rehook(ctx, do_nothing, LPF_NO_ARGS) != 0)
    lpf_report_error("not all processes threw this lpf::CollectiveError", error.what());
}

template <typename Result, typename... Parameters>
void run_process(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  auto* run_result = static_cast<RunResult<Result>*>(args.output);
  try {
    Section section(ctx, pid, nprocs);
    std::string packed;
    if (pid == 0) packed = *static_cast<const std::string*>(args.input);
    if constexpr (sizeof...(Parameters) > 0) broadcast_string(section, packed, 0);
    [[maybe_unused]] std::string_view remaining = packed;
    std::tuple<std::decay_t<Parameters>...> arguments{
        unpack<std::decay_t<Parameters>>(remaining)...};
    const auto call = [&](auto&... argument) {
      return reinterpret_cast<Result (*)(Section&, Parameters...)>(args.f_symbols[0])(
          section, std::forward<Parameters>(argument)...);
    };
    if constexpr (std::is_void_v<Result>) {
      std::apply(call, arguments);
    } else {
      auto result = std::apply(call, arguments);
      if (pid == 0) run_result->result.emplace(std::move(result));
    }
  } catch (const CollectiveError& error) {
    if (pid == 0) run_result->exception = std::current_exception();
    confirm_collective_error(ctx, error);
  } catch (...) {
    if (pid == 0) run_result->exception = std::current_exception();
    throw;
  }
}

template <typename Result, typename... Parameters, typename... Arguments>
Result run_function(lpf_t ctx, Processes processes, Result (*body)(Section&, Parameters...),
                    Arguments&&... arguments) {
  static_assert(
      ((is_bitwise_copyable<std::decay_t<Parameters>> ||
        is_sequence<std::decay_t<Parameters>>)&&...),
      "an argument is copied to every process, so it must be a trivially copyable value, a "
      "string or a vector; never a pointer or a view");
  static_assert(
      ((!std::is_lvalue_reference_v<Parameters> ||
        std::is_const_v<std::remove_reference_t<Parameters>>)&&...),
      "an argument is a copy, so the caller would not see a change; return the result instead");
  static_assert(!decltype(detail::needs_section(std::add_pointer_t<Result>()))::value,
                "a slot, queue, plan or group ends with its section, so it cannot be the result");
  std::string packed;
  (pack<std::decay_t<Parameters>>(packed, std::forward<Arguments>(arguments)), ...);
  RunResult<Result> run_result;
  const auto function = reinterpret_cast<lpf_func_t>(body);
  // NOLINTNEXTLINE(bugprone-sizeof-container): only process 0 reads it, as the object it is.
  const lpf_args_t args{&packed, sizeof packed, &run_result, sizeof run_result, &function, 1};
  const lpf_spmd_t spmd = run_process<Result, Parameters...>;
  const lpf_err_t result = lpf_exec(ctx, processes.count, spmd, args);
  if (run_result.exception) std::rethrow_exception(run_result.exception);
  check_result(result);
  if constexpr (!std::is_void_v<Result>) return std::move(*run_result.result);
}

template <typename Body, typename... Arguments>
auto run(lpf_t ctx, Processes processes, Body body, Arguments&&... arguments) {
  static_assert(is_function<Body>,
                "a section runs in other processes, so it can have no captures (and no auto "
                "parameters); pass arguments");
  return run_function(ctx, processes, +body, std::forward<Arguments>(arguments)...);
}

}  // namespace detail

/**
 * Runs `body(section, arguments...)` on each process, and returns what it returns on process 0.
 *
 * @p body is a function or a lambda without captures. Each process gets a copy of the arguments:
 * trivially copyable values, strings, or vectors of such values. A struct must hold no pointer,
 * which the compiler cannot check. An exception of process 0 is rethrown; that of another process
 * is quoted in Error. LPF also prints each as a failure, unless it is a CollectiveError.
 */
template <typename Body, typename... Arguments>
auto run(Processes processes, Body body, Arguments&&... arguments) {
  return detail::run(LPF_ROOT, processes, body, std::forward<Arguments>(arguments)...);
}

/** The same on all processes of the machine. */
template <typename Body, typename... Arguments,
          typename = std::enable_if_t<!std::is_same_v<Body, Processes>>>
auto run(Body body, Arguments&&... arguments) {
  return detail::run(LPF_ROOT, Processes{LPF_MAX_P}, body, std::forward<Arguments>(arguments)...);
}

}  // namespace v2
}  // namespace lpf

#endif
