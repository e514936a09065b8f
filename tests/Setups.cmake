# A set-up is an engine with lpfrun options, named ENGINE or ENGINE-VARIANT. The suites that depend
# on the engine run on each of LPF_TEST_SETUPS, with the engine as their label.

# An engine has one set-up without options, unless it has variants here: VARIANT:OPTIONS, where the
# options are shell arguments, and $p is the number of processes. The first has no threads.
set(variants_hybrid "ranks:-N $p" "threads:-N 1" "mixed:-N $(((p + 1) / 2))")

# These register their tests themselves: the first needs a device, and the second has the transports
# of hybrid.
set(engines_with_own_tests ibverbs zero)

set(LPF_SETUP_DIR "${CMAKE_CURRENT_BINARY_DIR}/setups")
set(LPF_TEST_SETUPS "")

# Writes the script that starts a job: setups/NAME PROCESSES [OPTION]... PROGRAM [ARGUMENT]...
macro(lpf_add_setup name engine)
  configure_file(support/setup.in "${LPF_SETUP_DIR}/${name}" @ONLY)
  if(NOT "${engine}" IN_LIST engines_with_own_tests)
    list(APPEND LPF_TEST_SETUPS ${name})
  endif()
endmacro()

foreach(engine IN LISTS LPF_ENGINES)
  set(options "")
  if(NOT variants_${engine})
    lpf_add_setup(${engine} ${engine})
  endif()
  foreach(variant IN LISTS variants_${engine})
    string(REGEX MATCH "^([^:]*):(.*)$" variant "${variant}")
    set(options "${CMAKE_MATCH_2}")
    lpf_add_setup(${engine}-${CMAKE_MATCH_1} ${engine})
  endforeach()
endforeach()

# One engine for each way in which lpfrun starts a job, for the tests that depend on nothing else.
set(LPF_LAUNCH_SETUPS pthread)
if(LPF_HAVE_MPI)
  list(APPEND LPF_LAUNCH_SETUPS mpimsg)
endif()

# lpf_add_test(<name> <set-up> [SLOW] [PROCESSES <count>] [ENVIRONMENT <NAME=value>...]
#              [THROUGH <wrapper> <argument>...] COMMAND <target> <argument>...)
# With PROCESSES the command is a job of the set-up. Without, it is a test that starts jobs itself.
function(lpf_add_test name setup)
  cmake_parse_arguments(PARSE_ARGV 2 test SLOW PROCESSES "ENVIRONMENT;THROUGH;COMMAND")
  list(POP_FRONT test_COMMAND target)
  set(command $<TARGET_FILE:${target}> ${test_COMMAND})
  if(test_PROCESSES)
    list(APPEND test_ENVIRONMENT LPF_TEST_PROCESSES=${test_PROCESSES})
  endif()
  if(CMAKE_CROSSCOMPILING_EMULATOR AND test_PROCESSES AND setup STREQUAL "pthread")
    list(PREPEND command ${CMAKE_CROSSCOMPILING_EMULATOR})
    list(APPEND test_ENVIRONMENT LPF_ENGINE=pthread LPF_MAX_PROCS=${test_PROCESSES})
  elseif(CMAKE_CROSSCOMPILING_EMULATOR)
    set(command sh -c "echo 'It needs lpfrun, and an emulated program cannot start another.' && exit 77")
  elseif(test_PROCESSES)
    list(PREPEND command "${LPF_SETUP_DIR}/${setup}" ${test_PROCESSES})
  endif()
  string(REGEX MATCH "^[^-]*" labels ${setup})
  if(test_SLOW)
    list(APPEND labels slow)
  endif()
  add_test(NAME ${name} COMMAND ${test_THROUGH} ${command})
  set_tests_properties(${name} PROPERTIES
    LABELS "${labels}" TIMEOUT 900 SKIP_RETURN_CODE 77
    ENVIRONMENT "LPF_TEST_ENGINE=${setup};${test_ENVIRONMENT}")
endfunction()
