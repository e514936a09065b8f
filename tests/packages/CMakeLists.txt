# The checks that make packages or build LPF anew are in .ci/packages and .ci/bare-root.

# add_packages_test(<script> <argument>...)
function(add_packages_test script)
  add_test(NAME packages.${script} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${ARGN})
  set_tests_properties(packages.${script} PROPERTIES LABELS tools SKIP_RETURN_CODE 77)
endfunction()

add_packages_test(exports "${PROJECT_BINARY_DIR}" ${PROJECT_VERSION_MAJOR}
  $<BOOL:${LPF_HAVE_MPI}>)
add_packages_test(man-pages "${LPF_BIN_DIR}" "${LPF_MAN_DIR}")
add_packages_test(doc-code "${PROJECT_BINARY_DIR}")
