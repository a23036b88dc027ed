include(${PROJECT_SOURCE_DIR}/cmake/dependencies.cmake)
find_package(nlohmann_json CONFIG REQUIRED)
find_path(STALLMETER_protozero_INCLUDE protozero/pbf_writer.hpp REQUIRED)

set(linked_libraries
  absl::cleanup absl::flat_hash_map absl::hash absl::inlined_vector absl::strings absl::time
  stallmeter::civetweb stallmeter::isal yaml-cpp::yaml-cpp Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS */*.cc subjects/*/*.cc)
list(FILTER sources EXCLUDE REGEX "/python/[^/]*$")

# Compiled once, whatever kinds of library are made of it.
add_library(stallmeter_objects OBJECT ${sources})
target_include_directories(stallmeter_objects PUBLIC . include)
target_include_directories(stallmeter_objects SYSTEM PUBLIC ${STALLMETER_protozero_INCLUDE})
target_link_libraries(stallmeter_objects PUBLIC ${linked_libraries} nlohmann_json::nlohmann_json)
set_target_properties(stallmeter_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(stallmeter_objects PRIVATE -fno-semantic-interposition)
# GCC would load two words at once just after storing each, which stalls a timed call.
set_property(SOURCE subjects/device/device_busy.cc subjects/device/device_event.cc
  subjects/device/device_op.cc PROPERTY
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)
set_property(SOURCE job/registry.cc PROPERTY
  COMPILE_DEFINITIONS STALLMETER_VERSION="${PROJECT_VERSION}")

# The live page becomes one string, with its style and its script in it.
foreach(part css js html)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS server/page/page.${part})
  file(READ server/page/page.${part} page_${part})
endforeach()
string(CONFIGURE "${page_html}" page_html @ONLY)
configure_file(server/page/page.h.in generated/server/page.h @ONLY)
set_property(SOURCE server/routes.cc PROPERTY
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

# The library as users get it. Further arguments go to add_library.
function(stallmeter_add_library name)
  add_library(${name} ${ARGN} $<TARGET_OBJECTS:stallmeter_objects>)
  target_include_directories(${name} INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_features(${name} INTERFACE cxx_std_17)
  target_link_libraries(${name} PRIVATE ${linked_libraries})
  # Its threads and its thread-exit handler must outlive a dlclose, also of a plugin that holds it.
  target_link_options(${name} PUBLIC LINKER:-z,nodelete)
  set_target_properties(${name} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endfunction()

stallmeter_add_library(stallmeter)
add_library(stallmeter::stallmeter ALIAS stallmeter)
if(STALLMETER_BUILD_BENCHMARKS)
  stallmeter_add_library(stallmeter_static STATIC)
  stallmeter_add_library(stallmeter_shared SHARED)
endif()

# With the internal headers and symbols, for the command and the tests.
add_library(stallmeter_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(stallmeter_internal PUBLIC stallmeter_objects)
