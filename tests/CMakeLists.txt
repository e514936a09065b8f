find_package(GTest REQUIRED)

# Test bodies are many and run once: higher levels would only lengthen the build.
add_compile_options($<$<NOT:$<CONFIG:Debug>>:-O1>)

include(Setups.cmake)

add_subdirectory(support)
add_subdirectory(unit)
add_subdirectory(api)
add_subdirectory(functional)
add_subdirectory(gpu)
add_subdirectory(libraries)
add_subdirectory(tools)
if(LPF_HAVE_VERBS)
  add_subdirectory(ibverbs)
endif()
if(LPF_HAVE_JOIN)
  add_subdirectory(join)
endif()
if(LPF_SANITIZE MATCHES fuzzer)
  add_subdirectory(fuzz)
endif()
