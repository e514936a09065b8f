// The conjugate gradient example, from its command line to its output.

#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <sstream>

#include "support/process.hpp"
#include "support/setup.hpp"

namespace lpf::test {
namespace {

using testing::HasSubstr;

using DenseMatrix = std::vector<std::vector<double>>;

/// The contents of a file, and part of the expected message.
using MessageCases = std::vector<std::pair<std::string, std::string>>;

constexpr const char* general_header = "%%MatrixMarket matrix coordinate real general\n";
constexpr const char* symmetric_header = "%%MatrixMarket matrix coordinate real symmetric\n";

CommandResult run_cg(unsigned process_count, const Strings& arguments) {
  return run_command({make_lpfrun_command(process_count) +
                      Strings{get_build_directory() / "examples/cg"} + arguments});
}

CommandResult run_cg_on_text(unsigned process_count, const std::string& contents) {
  const TemporaryDirectory directory;
  return run_cg(process_count, {directory.write("my matrix.mtx", contents)});
}

/// By Gauss-Jordan elimination, for the example's right-hand side.
double compute_solution_norm(DenseMatrix a) {
  const std::size_t order = a.size();
  for (std::size_t i = 0; i < order; ++i) a[i].push_back(1 + std::sin(i + 1));
  for (std::size_t pivot = 0; pivot < order; ++pivot) {
    for (std::size_t i = 0; i < order; ++i) {
      const double factor = a[i][pivot] / a[pivot][pivot];
      for (std::size_t j = 0; i != pivot && j <= order; ++j) a[i][j] -= factor * a[pivot][j];
    }
  }
  double norm = 0;
  for (std::size_t i = 0; i < order; ++i) norm = std::hypot(norm, a[i][order] / a[i][i]);
  return norm;
}

void expect_solution(const CommandResult& result, const DenseMatrix& matrix) {
  ASSERT_EQ(result.status, 0) << result;
  const double expected = compute_solution_norm(matrix);
  EXPECT_NEAR(std::stod(result.out.substr(result.out.rfind(' '))), expected, 1e-7 * expected)
      << result;
}

void expect_error(const CommandResult& result, const std::string& message) {
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err, HasSubstr(message));
  EXPECT_EQ(result.err.find(message), result.err.rfind(message)) << "printed twice: " << result;
}

TEST(Solution, MatchesEliminationOnPoissonProblem) {
  constexpr int side = 4;
  constexpr int order = side * side * side;
  DenseMatrix matrix(order, std::vector<double>(order));
  for (int i = 0; i < order; ++i) {
    for (int j = 0; j < order; ++j) {
      int distance = 0;
      for (const int stride : {1, side, side * side})
        distance += std::abs(i / stride % side - j / stride % side);
      if (distance <= 1) matrix[i][j] = distance == 0 ? 6 : -1;
    }
  }
  for (const unsigned process_count : {1, 2, 3})
    expect_solution(run_cg(process_count, {"--poisson", std::to_string(side)}), matrix);
}

TEST(Solution, MatchesEliminationOnRandomMatrix) {
  constexpr std::size_t order = 100;
  std::mt19937 random(1);
  DenseMatrix matrix(order, std::vector<double>(order));
  std::ostringstream entries;
  for (std::size_t i = 0; i < order; ++i) {
    // Row i gets a coupling to an earlier row, and duplicates add to both diagonal entries.
    const std::size_t j = i == 0 ? 0 : random() % i;
    const auto weight = static_cast<double>(1 + random() % 9);
    for (const auto& [row, column, value] :
         {std::tuple(i, i, weight + 1), {j, j, weight}, {i, j, -weight}}) {
      matrix[column][row] = matrix[row][column] += value;
      entries << row + 1 << ' ' << column + 1 << ' ' << value << '\n';
    }
  }
  const std::string text = std::string(symmetric_header) + "100 100 300\n" + entries.str();
  for (const unsigned process_count : {1, 2, 3})
    expect_solution(run_cg_on_text(process_count, text), matrix);
}

TEST(Solution, AllowsProcessesWithoutRows) {
  expect_solution(run_cg(3, {"--poisson", "1"}), {{6}});
  // The explicit zero has no transpose, so it must not become part of a halo.
  expect_solution(run_cg_on_text(3, std::string(general_header) + "2 2 3\n1 1 2\n1 2 0\n2 2 4\n"),
                  {{2, 0}, {0, 4}});
}

TEST(Solution, ReportsFailureOnSeveralProcesses) {
  const std::string header = symmetric_header;
  expect_error(run_cg_on_text(3, header + "2 2 3\n1 1 1\n2 1 2\n2 2 1\n"), "not positive definite");
  expect_error(run_cg_on_text(3, header + "2 2 2\n1 1 x\n"), "my matrix.mtx:3: expected a value");
  expect_error(run_cg(3, {"--poisson", "8", "--max-iterations", "3"}),
               "no convergence after 3 iterations");
}

TEST(Input, AcceptsEachLayoutOfOneMatrix) {
  for (const std::string& text :
       {std::string(general_header) + "2 2 4\n2 2 3\n1 2 -1\n2 1 -1\n1 1 2",
        std::string(symmetric_header) + "2 2 3\n1 1 +2.\n1 2 -1E+00\n2 2 .3e1\n",
        std::string(symmetric_header) + "2 2 3\n1 1 0.2D+01\n1 2 -1d0\n2 2 3\n",
        std::string("\xEF\xBB\xBF%%MatrixMarket MATRIX Coordinate integer Symmetric\r\n% note\r\n"
                    "\r\n  2\t2  3 \r\n1 1 2 % note\r\n\r\n% note\r\n2 1 -1\r\n2 2 3\r\n\r\n")})
    expect_solution(run_cg_on_text(1, text), {{2, -1}, {-1, 3}});
}

TEST(Input, AcceptsAsymmetryFromRounding) {
  const std::string diagonal = "1 1 4\n2 2 4\n3 3 4\n";
  expect_solution(run_cg_on_text(3, general_header + ("3 3 6\n" + diagonal) +
                                        "1 2 1.1e-17\n2 1 -2.7e-17\n3 1 1e-17\n"),
                  {{4, 0, 0}, {0, 4, 0}, {0, 0, 4}});
}

TEST(Solution, NormSurvivesAnExtremeScale) {
  for (const auto& [text, value] : {std::pair("1e200", 1e200), {"1e-200", 1e-200}}) {
    expect_solution(run_cg_on_text(2, symmetric_header + ("1 1 1\n1 1 " + std::string(text))),
                    {{value}});
  }
}

TEST(Input, ReadsPatternEntriesAsOne) {
  expect_solution(
      run_cg_on_text(1, "%%MatrixMarket matrix coordinate pattern general\n2 2 3\n1 1\n2 2\n2 2\n"),
      {{1, 0}, {0, 1}});
}

TEST(Input, RejectsInvalidFileWithLineNumber) {
  const std::string general = general_header;
  const std::string symmetric = symmetric_header;
  for (const auto& [text, message] : MessageCases{
           {"", ":1: expected the header"},
           {"1 1 1\n1 1 1\n", ":1: expected the header"},
           {"%%MatrixMarket matrix coordinate real general\r1 1 1\r", "general\\x0d1 1 1"},
           {"\x1f\x8b\x08", "must be uncompressed"},
           {std::string(100'000, 'x'), ":1: the line has more than 65535 characters"},
           {"%%MatrixMarket matrix array real general\n", ":1: 'array' is not supported"},
           {"%%MatrixMarket matrix coordinate complex general\n", "expected real or integer or"},
           {"%%MatrixMarket matrix coordinate real hermitian\n", "expected general or symmetric"},
           {general + "2 2\n", ":2: expected 3 fields (ROWS COLUMNS ENTRIES), found 2"},
           {general + "2 3 4\n", ":2: the matrix is not square: 2 x 3"},
           {general + "0 0 0\n", ":2: expected a row count from 1"},
           {general + "99999999999 99999999999 1\n", ":2: expected a row count"},
           {general + "2000000000 2000000000 1\n1 1 1\n",
            ":2: the matrix is not positive definite"},
           {general + "2000000000 2000000000 2000000000\n1 1 1\n", ":3: the file ends after 1 of"},
           {general + "1 1 1\n1 1 1\n1 1 1\n", ":4: more entries than the 1"},
           {general + "1 1 1\n0 1 1\n", ":3: expected a row index from 1 to 1, found '0'"},
           {general + "1 1 1\n1 2 1\n", ":3: expected a column index from 1 to 1, found '2'"},
           {general + "1 1 1\n1 1\n", ":3: expected 3 fields (ROW COLUMN VALUE), found 2"},
           {general + "1 1 1\n1 1 1,5\n", "found '1,5'"},
           {general + "1 1 1\n1 1 NaN\n", "that fits in a double, found 'NaN'"},
           {general + "1 1 2\n1 1 1e308\n1 1 1e308\n", ":3: the sum of duplicates overflows"},
           {general + "1 1 1\n1 1 -1\n", ":3: the matrix is not positive definite"},
           {general + "2 2 3\n1 1 2\n1 2 1\n2 2 2\n", ":4: the matrix is not symmetric"},
           {symmetric + "2 2 2\n1 1 2\n2 1 1\n", "row 2 has no diagonal entry"},
           {symmetric + "2 2 4\n1 1 2\n1 2 1\n2 1 1\n2 2 2\n", ":4: a symmetric file must list"}})
    expect_error(run_cg_on_text(1, text), message);
}

TEST(Input, RejectsInvalidArguments) {
  const TemporaryDirectory directory;
  expect_error(run_cg(1, {directory.path() / "missing.mtx"}), "No such file or directory");
  expect_error(run_cg(1, {directory.path()}), "Is a directory");
  expect_error(run_cg(1, {"--poisson", "401"}), "expected a SIDE from 1 to 400, found '401'");
  for (const Strings& arguments : {Strings{}, {"--poisson"}, {"a", "b"}, {"a", "--poisson", "2"}})
    expect_error(run_cg(1, arguments), "usage: cg");
}

}  // namespace
}  // namespace lpf::test
