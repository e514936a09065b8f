// Threads that have nothing to poll sleep until they are woken.
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jobs.hpp"

namespace lpf::test {
namespace {

class Sleep : public testing::Test {
 protected:
  void SetUp() override {
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) != 0)
      GTEST_SKIP() << "membarrier is denied here";
    if (!get_sanitizer().empty()) GTEST_SKIP() << "a sanitizer's runtime has waits of its own";
  }

  struct Usage {
    double context_switches;
    double resident_kib;
  };

  static Usage measure_usage(unsigned thread_count, const std::string& delay_ms) {
    const CommandResult result =
        run_command({make_engine_command("pthread", thread_count) +
                     Strings{"-probe", "0", get_progress_job_path("idle_wait"), delay_ms}});
    EXPECT_TRUE(exited_with(0, result));
    const std::vector<double> numbers = parse_numbers(result.out);
    return {numbers.at(0), numbers.at(1)};
  }
};

TEST_F(Sleep, LongWaitHasNoPeriodicWakeUps) {
  EXPECT_LT(measure_usage(8, "1000").context_switches, 150);
}

TEST_F(Sleep, StartUpCostPerThreadIsBounded) {
  constexpr unsigned thread_count = 1024;
  const Usage usage = measure_usage(thread_count, "0");
  EXPECT_LT(usage.context_switches, 40 * thread_count);
  EXPECT_LT(usage.resident_kib, 220 * thread_count);
}

}  // namespace
}  // namespace lpf::test
