#include <gtest/gtest.h>

#include <deque>

#include "cost/cost_functions.hpp"

namespace lpf::test {
namespace {

/// A message takes 100 ns, and 1 ns for each byte.
CostModel make_linear_model(double seconds_per_superstep) {
  CostModel model{.process_count = 4};
  for (std::size_t i = 0; i < CostModel::message_sizes.size(); ++i) {
    model.costs[i] = {1e-9 + 100e-9 / static_cast<double>(CostModel::message_sizes[i]),
                      seconds_per_superstep};
  }
  return model;
}

TEST(CostModel, GIsInterpolatedBetweenMeasuredSizesAndBoundedOutsideThem) {
  const CostModel model = make_linear_model(0);
  for (const std::size_t size : {8, 9, 64, 1000, 100'000, 262'144}) {
    EXPECT_NEAR(model.get_g(size), 1e-9 + 100e-9 / static_cast<double>(size), 1e-18) << size;
  }
  EXPECT_DOUBLE_EQ(model.get_g(2), 4 * model.get_g(8));
  EXPECT_EQ(model.get_g(0), model.get_g(1));
  EXPECT_EQ(model.get_g(SIZE_MAX), model.get_g(CostModel::message_sizes.back()));
}

TEST(CostModel, IsFittedToRatiosAndStaysPositive) {
  using Points = std::vector<LinearCost::Point>;
  const LinearCost exact =
      LinearCost::fit_to_points(Points{{1, 103}, {8, 124}, {64, 292}, {512, 1636}}, 1, 500);
  EXPECT_NEAR(exact.g, 3, 0.01);
  EXPECT_NEAR(exact.l, 100, 0.1);
  EXPECT_NEAR(LinearCost::fit_to_points(Points{{1e6, 1e6}, {1e9, 4e9}}, 1, 1).g, 4, 0.01);
  const LinearCost noisy = LinearCost::fit_to_points(Points{{1, 90}, {8, 50}}, 100, 200);
  EXPECT_GT(noisy.g, 0);
  EXPECT_EQ(noisy.l, 100);
}

TEST(CostModel, LGrowsWithTheLogarithmOfTheProcesses) {
  const CostModel model = make_linear_model(3);
  EXPECT_EQ((std::array{model.get_l(0), model.get_l(1), model.get_l(4), model.get_l(32)}),
            (std::array{1.0, 1.0, 3.0, 6.0}));
}

TEST(CostModel, EqualModelsShareAnEntryOfTheBoundedFunctionTable) {
  std::deque<CostFunctions> functions;
  for (std::size_t i = 0; i < 2 * CostFunctions::max_model_count; ++i) {
    functions.emplace_back(
        make_linear_model(static_cast<double>(i % CostFunctions::max_model_count)));
  }
  for (std::size_t i = 0; i < functions.size(); ++i) {
    EXPECT_EQ(functions[i].get_parameters(4, 1).l(4, 8, lpf_sync_attr_t{}),
              i % CostFunctions::max_model_count);
  }
  EXPECT_THROW(CostFunctions(make_linear_model(0.5)), std::bad_alloc);
  functions.clear();
  EXPECT_EQ(CostFunctions(make_linear_model(0.5)).get_parameters(4, 1).l(4, 8, lpf_sync_attr_t{}),
            0.5);
}

}  // namespace
}  // namespace lpf::test
