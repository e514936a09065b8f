// lpf.hpp. Uses that must not compile are in compile_errors.cpp.
#include <gtest/gtest.h>

#include <array>
#include <lpf/lpf.hpp>
#include <numeric>
#include <thread>

namespace {

TEST(Cpp, RunBroadcastsArgumentsAndReturnsResultOfProcessZero) {
  const auto body = [](lpf::Section& self, double factor, const std::string& text,
                       std::vector<int> values) {
    EXPECT_EQ(text, "words");
    values.resize(3);
    return self.allgather(factor * values[self.pid() % 3]);
  };
  const std::vector<double> all = lpf::run(body, 2, "words", std::vector{1, 2, 3});
  for (std::size_t pid = 0; pid < all.size(); ++pid) EXPECT_EQ(all[pid], 2 * (pid % 3 + 1));
  EXPECT_EQ(lpf::run(lpf::Processes{1}, [](lpf::Section& self) { return self.nprocs(); }), 1);
}

TEST(Cpp, PlanRunsAroundItsOverlapEvenIfThatThrows) {
  lpf::run([](lpf::Section& self) {
    const auto values = self.allocate<lpf_pid_t>(2);
    const lpf_pid_t previous = (self.pid() + self.nprocs() - 1) % self.nprocs();
    self.sync();
    lpf::Plan captured = self.capture([&] { self.get(previous, values, 0, values, 1); });
    const lpf::Plan plan = std::move(captured);
    values[0] = self.pid() + 10;
    plan.run([&] {
      self.sync();
      while (!plan.test()) std::this_thread::yield();
    });
    EXPECT_EQ(values[1], previous + 10);
    values[0] = self.pid() + 20;
    EXPECT_THROW(plan.run([] { throw std::logic_error("overlap"); }), std::logic_error);
    EXPECT_EQ(values[1], previous + 20);
  });
}

TEST(Cpp, PlanMayBeSwappedDuringItsRun) {
  lpf::run([](lpf::Section& self) {
    const auto values = self.allocate<lpf_pid_t>(2);
    const lpf_pid_t next = (self.pid() + 1) % self.nprocs();
    self.sync();
    lpf::Plan plan = self.capture([&] { self.get(next, values, 0, values, 1); });
    lpf::Plan empty_plan = self.capture([] {});
    values[0] = self.pid() + 10;
    plan.run([&] { std::swap(plan, empty_plan); });
    EXPECT_EQ(values[1], next + 10);
  });
}

TEST(Cpp, CaptureThatThrowsDropsItsMessages) {
  lpf::run([](lpf::Section& self) {
    const auto values = self.allocate<int>(3);
    values[0] = 7;
    self.sync();
    const auto record = [&] {
      self.get(0, values, 0, values, 1);
      throw std::logic_error("record");
    };
    EXPECT_THROW(static_cast<void>(self.capture(record)), std::logic_error);
    self.sync();
    self.capture([&] { self.get(0, values, 0, values, 2); }).run();
    EXPECT_EQ(values[1], 0);
    EXPECT_EQ(values[2], 7);
  });
}

TEST(Cpp, BroadcastTakesAnAllocatedSlot) {
  lpf::run([](lpf::Section& self) {
    auto values = self.allocate<lpf_pid_t>(1);
    values[0] = self.pid() + 10;
    self.sync();
    self.broadcast(values, 0);
    EXPECT_EQ(values[0], 10);
  });
}

TEST(Cpp, PutAndGetCountInElementsAndNeedNoCapacity) {
  lpf::run([](lpf::Section& self) {
    const lpf_pid_t next = (self.pid() + 1) % self.nprocs();
    const std::vector<long> sent(20'000, self.pid());
    std::vector<long> put_destination(sent.size());
    std::array<long, 3> get_destination{-1, -1, -1};
    const auto from = self.share(sent);
    const auto to = self.share(put_destination);
    const auto local_slot = self.local(get_destination);
    self.sync();
    for (std::size_t i = 0; i < sent.size(); ++i) self.put(from, i, next, to, i);
    self.get(next, from, sent.size() - 2, local_slot, 1, 2);
    self.sync();
    EXPECT_EQ(put_destination,
              std::vector<long>(sent.size(), (self.pid() + self.nprocs() - 1) % self.nprocs()));
    EXPECT_EQ(get_destination, (std::array<long, 3>{-1, next, next}));
  });
}

TEST(Cpp, AllocatedSlotOwnsZeroedElements) {
  lpf::run([](lpf::Section& self) {
    constexpr std::size_t count = 20'000;
    auto values = self.allocate<long>(0);
    values = self.allocate<long>(2 * count);
    EXPECT_EQ(std::count(values.begin(), values.end(), 0), 2 * count);
    std::fill_n(values.data(), count, self.pid() + 1);
    self.sync();
    self.put(values, 0, (self.pid() + 1) % self.nprocs(), values, count, count);
    self.sync();
    EXPECT_EQ(values[2 * count - 1], (self.pid() + self.nprocs() - 1) % self.nprocs() + 1);
    EXPECT_THROW(static_cast<void>(self.allocate<long>(SIZE_MAX / 2)), std::bad_alloc);
  });
}

TEST(Cpp, CollectivesTakeValuesAndCallables) {
  lpf::run([](lpf::Section& self) {
    const unsigned p = self.nprocs();
    const unsigned base = 3;
    unsigned expected = 0;
    for (unsigned pid = 0; pid < p; ++pid) expected = expected * base + pid;
    EXPECT_EQ(self.allreduce(self.pid(), [&](unsigned a, unsigned b) { return a * base + b; }),
              expected);
    EXPECT_EQ(self.broadcast(std::array<unsigned, 50>{self.pid()}, p - 1)[0], p - 1);

    std::vector<unsigned> values(100'000, self.pid());
    self.allcombine(values, std::plus());
    EXPECT_EQ(values, std::vector<unsigned>(values.size(), p * (p - 1) / 2));
    std::iota(values.begin(), values.end(), self.pid());
    const auto slot = self.share(values);
    self.sync();
    self.broadcast(slot, 0);
    EXPECT_EQ(values.back(), values.size() - 1);
  });
}

TEST(Cpp, SectionsNest) {
  const auto count = [](lpf::Section& self) { return self.nprocs(); };
  const unsigned inner = lpf::run(lpf::Processes{2}, [](lpf::Section& self) {
    const auto inner_count = self.run(
        lpf::Processes{99}, [](lpf::Section& inner_section) { return inner_section.nprocs(); });
    return self.allreduce(inner_count, std::plus());
  });
  EXPECT_EQ(inner, lpf::run(count));
}

template <typename Body>
std::string get_error_message(Body body) try {
  lpf::run(body);
  return "no exception";
} catch (const std::exception& error) {
  return error.what();
}

TEST(Cpp, ExceptionOnAnyProcessPropagatesToCaller) {
  const std::string message = get_error_message([](lpf::Section& self) {
    if (self.pid() + 1 == self.nprocs()) throw std::logic_error("user exception");
    self.sync();
    ADD_FAILURE();
  });
  EXPECT_NE(message.find("user exception"), std::string::npos) << message;
  EXPECT_THROW(lpf::run([](lpf::Section& self) {
                 if (self.pid() == 0) throw std::out_of_range("");
               }),
               std::out_of_range);
}

TEST(Cpp, CollectiveErrorIsRethrownAndNotPrinted) {
  testing::internal::CaptureStderr();
  EXPECT_THROW(lpf::run([](lpf::Section&) { throw lpf::CollectiveError("invalid input"); }),
               lpf::CollectiveError);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Cpp, CollectiveErrorOfOneProcessFailsSection) {
  EXPECT_NE(get_error_message([](lpf::Section& self) {
              if (self.pid() + 1 == self.nprocs()) throw lpf::CollectiveError("invalid input");
            }),
            "no exception");
}

TEST(Cpp, AllProcessesGetErrorOfLowestPid) {
  lpf::run([](lpf::Section& self) {
    self.call_and_share_error([] {});
    try {
      self.call_and_share_error([&] {
        if (self.pid() >= self.nprocs() / 2) throw std::range_error(std::to_string(self.pid()));
      });
      ADD_FAILURE();
    } catch (const lpf::CollectiveError& error) {
      EXPECT_EQ(error.what(), std::to_string(self.nprocs() / 2));
    }
  });
}

TEST(Cpp, RejectedCollectiveHasErrorMessage) {
  const std::string message =
      get_error_message([](lpf::Section& self) { self.broadcast(1, self.nprocs()); });
  EXPECT_NE(message.find("broadcast: root="), std::string::npos) << message;
}

#ifndef LPF_DEBUG_CORE_H
TEST(Cpp, RangeRejectedByTargetHasErrorMessage) {
  const std::string message = get_error_message([](lpf::Section& self) {
    std::array<long, 2> buffer{};
    const auto slot = self.share(buffer);
    self.sync();
    if (self.pid() == 0) self.get(self.nprocs() - 1, slot, 100, slot, 0);
    self.sync();
  });
  EXPECT_NE(message.find("slot"), std::string::npos) << message;
}

TEST(Cpp, PendingMessageDoesNotHideException) {
  const std::string message = get_error_message([](lpf::Section& self) {
    std::array<long, 2> buffer{};
    const auto slot = self.share(buffer);
    self.sync();
    self.get(0, slot, 0, slot, 1);
    if (self.pid() + 1 == self.nprocs()) throw std::logic_error("user exception");
    self.sync();
  });
  EXPECT_NE(message.find("user exception"), std::string::npos) << message;
}

TEST(Cpp, IndexThatWouldOverflowIsOutOfRange) {
  const std::string message = get_error_message([](lpf::Section& self) {
    std::array<long, 2> buffer{};
    const auto slot = self.share(buffer);
    if (self.pid() + 1 == self.nprocs()) self.put(slot, SIZE_MAX / 8 + 1, 0, slot, 1);
    self.sync();
  });
  EXPECT_NE(message.find("lpf_put"), std::string::npos) << message;
  EXPECT_NE(message.find("which has 16 bytes"), std::string::npos) << message;
}
#endif

}  // namespace
