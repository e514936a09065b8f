add_library(lpf_test_support STATIC files.cpp process.cpp setup.cpp)
target_include_directories(lpf_test_support PUBLIC ..)
set_source_files_properties(setup.cpp PROPERTIES COMPILE_DEFINITIONS
  "LPF_BUILD_DIR=\"${PROJECT_BINARY_DIR}\";LPF_SANITIZE=\"${LPF_SANITIZE}\"")
