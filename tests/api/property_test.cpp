// Checks random programs against a sequential model. RC_PARAMS overrides seed and case count.
#include <rapidcheck.h>

#include "random_program.hpp"

namespace lpf::test {
namespace {

constexpr std::size_t mebibyte = 1 << 20;

/// Uniform in [`min`, `max`], whatever RapidCheck's current size; shrinks towards `min`.
std::size_t draw_in_range(std::size_t min, std::size_t max) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(min, max + 1));
}

/// A power of two, one off it, or anything up to the next. The runtime's thresholds are such
/// powers.
std::size_t draw_size_near_power_of_two(std::size_t min_exponent, std::size_t max_exponent) {
  const std::size_t power = std::size_t{1} << draw_in_range(min_exponent, max_exponent);
  return draw_in_range(0, 3) == 3 ? draw_in_range(power, 2 * power)
                                  : power + draw_in_range(0, 2) - 1;
}

enum class Load {
  light,       ///< A few messages at a time, of up to some kilobytes.
  many_eager,  ///< Also thousands of tiny ones.
  rendezvous,  ///< Also messages past the largest threshold.
  over_quota,  ///< Also enough bytes between one pair to exceed the eager quota.
};

Action draw_action(Load load) {
  Action action{.seed = static_cast<std::uint32_t>(draw_in_range(0, 1'000'000))};
  if (draw_in_range(0, 9) < 4) {
    action.kind = static_cast<Action::Kind>(draw_in_range(Action::register_global, Action::sync));
    return action;
  }
  action.kind = static_cast<Action::Kind>(draw_in_range(Action::put, Action::get));
  action.layout =
      static_cast<Action::Layout>(draw_in_range(Action::contiguous, Action::same_offset));
  Action::Pattern max_pattern = Action::all_to_one;
  switch (draw_in_range(0, 2) == 2 ? load : Load::light) {
    case Load::light:
      action.size = draw_size_near_power_of_two(0, 13);
      action.count = draw_in_range(1, 5);
      max_pattern = Action::all_to_all;
      break;
    case Load::many_eager:
      action.size = draw_size_near_power_of_two(0, 5);
      action.count = draw_in_range(1, 4000);
      break;
    case Load::rendezvous:
      action.size = draw_size_near_power_of_two(13, 20);
      action.count = draw_in_range(1, action.size < mebibyte / 4 ? 4 : 1);
      break;
    case Load::over_quota:
      action.size = draw_size_near_power_of_two(5, 16);
      action.count = std::min<std::size_t>(draw_in_range(1, 9) * mebibyte / action.size, 150'000);
      max_pattern = Action::one_pair;
      break;
  }
  action.pattern = static_cast<Action::Pattern>(draw_in_range(Action::one_pair, max_pattern));
  return action;
}

void broadcast_and_run(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  const TestProcess self{ctx, pid, nprocs};
  const auto* input = static_cast<const Action*>(args.input);
  std::size_t action_count = args.input_size / sizeof(Action);
  std::vector<Action> program(input, input + action_count);
  self.broadcast(&action_count, sizeof action_count);
  program.resize(action_count);
  self.broadcast(program.data(), action_count * sizeof(Action));
  run_against_model(self, program);
}

rc::detail::TestParams get_test_params(unsigned seed, int case_count) {
  if (std::getenv("RC_PARAMS") != nullptr) return rc::detail::configuration().testParams;
  rc::detail::TestParams params;
  params.seed = get_machine_size() * 10 + seed;
  params.maxSuccess = case_count;
  return params;
}

void check_programs(Load load, int case_count, std::size_t max_action_count) {
  const auto params = get_test_params(static_cast<unsigned>(load), case_count);
  const auto property = [=] {
    const auto action = rc::gen::exec([=] { return draw_action(load); });
    const auto program = *rc::gen::resize(static_cast<int>(max_action_count),
                                          rc::gen::container<std::vector<Action>>(action));
    const lpf_args_t args{program.data(), program.size() * sizeof(Action), nullptr, 0, nullptr, 0};
    return lpf_exec(LPF_ROOT, LPF_MAX_P, broadcast_and_run, args) == LPF_SUCCESS;
  };
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata{}, params);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << report.str();
}

TEST(RandomPrograms, WithFewMessages) { check_programs(Load::light, 60, 60); }
TEST(RandomPrograms, WithThousandsOfTinyMessages) { check_programs(Load::many_eager, 15, 30); }
TEST(RandomPrograms, WithLargeMessages) { check_programs(Load::rendezvous, 12, 30); }
TEST(RandomPrograms, WithMegabytesBetweenOnePair) { check_programs(Load::over_quota, 4, 20); }

}  // namespace

void for_each_seed(int case_count, const std::function<void(unsigned)>& test) {
  const auto params = get_test_params(0, case_count);
  for (int index = 0; index < params.maxSuccess && !testing::Test::HasFailure(); ++index)
    test(static_cast<unsigned>(params.seed * 100 + index));
}

}  // namespace lpf::test
