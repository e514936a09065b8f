# Language levels, warnings and sanitizers for everything below the project's root.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
else()
  # An enclosing project's values would hide LPF's API, or rename the plug-ins that LPF loads.
  set(CMAKE_C_VISIBILITY_PRESET default)
  set(CMAKE_CXX_VISIBILITY_PRESET default)
  set(CMAKE_DEBUG_POSTFIX "")
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow)
if(LPF_WERROR)
  add_compile_options(-Werror)
endif()
if(LPF_SANITIZE)
  add_compile_options(-fsanitize=${LPF_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${LPF_SANITIZE})
endif()

include(CheckIPOSupported)
check_ipo_supported(RESULT LPF_HAVE_LTO)

# lpf_enable_lto(<target>...): for the superstep code and every target that links its objects. It
# shortens a small superstep by 15%.
function(lpf_enable_lto)
  if(LPF_HAVE_LTO)
    set_target_properties(${ARGN} PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
  endif()
endfunction()
