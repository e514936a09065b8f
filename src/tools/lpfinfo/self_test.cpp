// lpf-self-test SECTION: runs one of lpfinfo's sections on the job that lpfrun has started.

#include "tools/common/tool.hpp"
#include "tools/lpfinfo/sections.hpp"

namespace lpf::tools {
namespace {

int run_self_test(const Arguments& arguments) {
  if (arguments.size() != 1) raise_error("usage: lpf-self-test verify|measure|describe");
  bool has_passed = false;
  const lpf_args_t args{nullptr, 0, &has_passed, sizeof has_passed, nullptr, 0};
  const lpf_err_t result = lpf_exec(LPF_ROOT, LPF_MAX_P, find_section(arguments[0]), args);
  return result == LPF_SUCCESS && has_passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace lpf::tools

int main(int argc, char** argv) {
  return lpf::tools::run_tool(argc, argv, lpf::tools::run_self_test);
}
