# Man pages: each tool's --help, and the sections in src/tools/man.

if(NOT LPF_BUILD_MAN)
  list(APPEND LPF_DISABLED_FEATURES "man pages: LPF_BUILD_MAN is off")
  return()
elseif(CMAKE_CROSSCOMPILING)
  list(APPEND LPF_DISABLED_FEATURES "man pages: help2man cannot run the tools of a cross build")
  return()
endif()
find_program(LPF_HELP2MAN help2man)
if(NOT LPF_HELP2MAN)
  list(APPEND LPF_DISABLED_FEATURES "man pages: no help2man found (help2man)")
  return()
endif()

set(LPF_MAN_DIR "${PROJECT_BINARY_DIR}/share/man/man1")
file(CONFIGURE OUTPUT "${LPF_MAN_DIR}/bsprun.1" CONTENT ".so man1/lpfrun.1\n")
set(pages "${LPF_MAN_DIR}/bsprun.1")

# lpf_add_man_page(<tool> <file of sections> <summary>)
macro(lpf_add_man_page tool sections summary)
  set(include "${PROJECT_SOURCE_DIR}/src/tools/man/${sections}")
  add_custom_command(OUTPUT "${LPF_MAN_DIR}/${tool}.1"
    COMMAND "${LPF_HELP2MAN}" --no-info --version-string=${PROJECT_VERSION} "--name=${summary}"
            "--source=LPF ${PROJECT_VERSION}" "--include=${include}"
            "--output=${LPF_MAN_DIR}/${tool}.1" ./${tool}
    # help2man passes the tool's path to a shell.
    WORKING_DIRECTORY "${LPF_BIN_DIR}"
    DEPENDS ${tool} "${include}" VERBATIM)
  list(APPEND pages "${LPF_MAN_DIR}/${tool}.1")
endmacro()

lpf_add_man_page(lpfrun lpfrun.h2m "run an LPF or BSPlib program")
lpf_add_man_page(lpfcc wrappers.h2m "compile and link a C program with LPF")
lpf_add_man_page(lpfcxx wrappers.h2m "compile and link a C++ program with LPF")
lpf_add_man_page(bspcc wrappers.h2m "compile and link a C program with BSPlib")
lpf_add_man_page(bspcxx wrappers.h2m "compile and link a C++ program with BSPlib")
lpf_add_man_page(lpfinfo lpfinfo.h2m "show which of LPF's engines work here")
lpf_add_man_page(lpfprobe lpfprobe.h2m "measure the BSP parameters g and l")

add_custom_target(lpf-man ALL DEPENDS ${pages})
add_dependencies(lpf_installed lpf-man)
install(FILES ${pages} DESTINATION share/man/man1)
