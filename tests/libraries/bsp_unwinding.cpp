// bsp_unwinding SCOPE: runs two sections whose bsp_end is in a scope of that kind.
#include <bsp.h>

#include <cstdio>
#include <exception>
#include <map>
#include <stdexcept>
#include <string_view>

namespace {

void print_line(const char* text) { dprintf(fileno(stdout), "%s\n", text); }

struct Local {
  Local() {
    if (std::current_exception() || std::uncaught_exceptions() != 0) {
      bsp_abort("the previous section left an exception active\n");
    }
  }

  ~Local() {
    try {
      throw std::runtime_error("destructor");
    } catch (const std::exception& error) {
      print_line(error.what());
    }
  }
};

void end_in_plain_scope() {
  bsp_begin(bsp_nprocs());
  const Local local;
  bsp_end();
  print_line("after bsp_end");
}

void end_in_try_block() try { end_in_plain_scope(); } catch (...) {
  print_line("caught");
}

void end_in_handler() try {
  bsp_begin(bsp_nprocs());
  const Local local;
  try {
    throw std::runtime_error("handled");
  } catch (...) {
    bsp_end();
  }
  print_line("after bsp_end");
} catch (...) {
  print_line("caught");
}

void end_in_noexcept_function() noexcept { end_in_plain_scope(); }

struct ThrowingLocal {
  // NOLINTNEXTLINE(bugprone-exception-escape)
  ~ThrowingLocal() noexcept(false) {
    if (pid == 1) throw std::runtime_error("thrown by a destructor");
  }

  int pid = bsp_pid();
};

void end_with_throwing_destructor() {
  bsp_begin(bsp_nprocs());
  const ThrowingLocal local;
  bsp_end();
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string_view, void (*)()> functions{{"plain", end_in_plain_scope},
                                                         {"throwing", end_with_throwing_destructor},
                                                         {"catch_all", end_in_try_block},
                                                         {"handler", end_in_handler},
                                                         {"noexcept", end_in_noexcept_function}};
  const auto function = functions.at(argv[1]);
  const std::terminate_handler handler = std::get_terminate();
  bsp_init(function, argc, argv);
  function();
  function();
  return std::get_terminate() == handler ? 0 : 1;
}
