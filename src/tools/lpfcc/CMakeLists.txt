add_library(lpf_tools_lpfcc STATIC compile.cpp)
target_link_libraries(lpf_tools_lpfcc PUBLIC lpf_tools)

foreach(wrapper lpfcc lpfcxx bspcc bspcxx)
  add_executable(${wrapper} main.cpp)
  target_compile_definitions(${wrapper} PRIVATE LPF_WRAPPER="${wrapper}")
  target_link_libraries(${wrapper} PRIVATE lpf_tools_lpfcc)
  lpf_install_target(bin ${wrapper})
endforeach()
