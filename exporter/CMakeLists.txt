find_package(CLI11 CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(stallmeter_command ${sources})
target_include_directories(stallmeter_command PRIVATE .)
target_link_libraries(stallmeter_command PRIVATE stallmeter_internal CLI11::CLI11)
set_target_properties(stallmeter_command PROPERTIES OUTPUT_NAME stallmeter)
