cmake_minimum_required(VERSION 3.22)
project(plugin LANGUAGES CXX)

find_package(stallmeter REQUIRED)

add_library(plugin MODULE plugin.cc)
target_link_libraries(plugin PRIVATE stallmeter::stallmeter)
# Any unique symbol that it exported would keep it loaded, whatever we do.
target_link_options(plugin PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(plugin PROPERTIES CXX_VISIBILITY_PRESET hidden)

add_executable(host host.cc)
target_link_libraries(host PRIVATE ${CMAKE_DL_LIBS})
