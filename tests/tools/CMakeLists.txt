find_package(nlohmann_json REQUIRED)

# These tests wait for other programs; optimising them would only lengthen the build.
add_compile_options(-O0 -U_FORTIFY_SOURCE)

add_executable(tools_unit_tests command_test.cpp dialect_test.cpp supervision_test.cpp)
target_link_libraries(tools_unit_tests PRIVATE lpf_tools_lpfcc lpf_tools_lpfrun GTest::gmock_main)
add_test(NAME tools.unit COMMAND tools_unit_tests --gtest_brief=1)
set_tests_properties(tools.unit PROPERTIES LABELS unit)

add_executable(tools_client clients/main.c clients/job.c)
target_link_libraries(tools_client PRIVATE lpf_start)
if(LPF_HAVE_MPI)
  # The tests build it with lpfcc; this only tells clang-tidy how.
  add_library(tools_host OBJECT EXCLUDE_FROM_ALL clients/host.c)
  target_link_libraries(tools_host PRIVATE lpf MPI::MPI_C)
endif()

add_executable(tools_tests bootstrap_test.cpp installed_test.cpp job_control_test.cpp
  launcher_test.cpp lpfrun_test.cpp transparency_test.cpp)
target_link_libraries(tools_tests PRIVATE
  lpf_tools_lpfrun lpf_test_support nlohmann_json::nlohmann_json GTest::gmock_main)
target_compile_definitions(tools_tests PRIVATE
  CMAKE_COMMAND="${CMAKE_COMMAND}"
  LPF_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  TOOLS_CLIENT="$<TARGET_FILE:tools_client>")
add_dependencies(tools_tests tools_client lpf_installed)

# add_tools_test(<name> <GoogleTest suite> <labels> [VARIABLE=value]...)
function(add_tools_test name suite labels)
  add_test(NAME tools.${name} COMMAND tools_tests --gtest_filter=${suite}.*)
  set_tests_properties(tools.${name} PROPERTIES LABELS "${labels}" ENVIRONMENT "${ARGN}")
endfunction()

add_tools_test(bootstrap Bootstrap tools)
add_tools_test(bootstrap.build SlowBootstrap "tools;slow")
add_tools_test(installed Installed tools)
foreach(setup IN LISTS LPF_LAUNCH_SETUPS)
  add_tools_test(lpfrun.${setup} Lpfrun tools LPF_TEST_ENGINE=${setup})
  add_tools_test(transparency.${setup} Local/Transparency tools LPF_TEST_ENGINE=${setup})
endforeach()
if(LPF_HAVE_MPI)
  add_tools_test(launcher Launchers tools)
  add_tools_test(job_control JobControl tools)
  add_tools_test(transparency.hosts Remote/Transparency tools LPF_TEST_ENGINE=mpimsg)
endif()

target_sources(tools_tests PRIVATE check_test.cpp)
target_link_libraries(tools_tests PRIVATE lpf_tools_lpfinfo)
add_tools_test(check Check tools)
add_tools_test(check.hosts SlowCheck "tools;slow")
set_tests_properties(tools.check.hosts PROPERTIES RUN_SERIAL ON SKIP_REGULAR_EXPRESSION "SKIPPED")
add_tools_test(check.timeout SlowInstalled "tools;slow")
