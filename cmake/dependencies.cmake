# What the library links. A static install needs these too, so its package reads this same file.
find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)

# By file, since ISA-L has no CMake package, and civetweb's differs between distributions.
function(stallmeter_import name header)
  if(TARGET stallmeter::${name})
    return()
  endif()
  find_path(STALLMETER_${name}_INCLUDE ${header} REQUIRED)
  find_library(STALLMETER_${name}_LIBRARY ${name} REQUIRED)
  add_library(stallmeter::${name} UNKNOWN IMPORTED)
  set_target_properties(stallmeter::${name} PROPERTIES
    IMPORTED_LOCATION ${STALLMETER_${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${STALLMETER_${name}_INCLUDE})
endfunction()
stallmeter_import(civetweb civetweb.h)
stallmeter_import(isal isa-l/igzip_lib.h)

# The target gained its namespace in yaml-cpp 0.8.
if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp INTERFACE IMPORTED)
  target_link_libraries(yaml-cpp::yaml-cpp INTERFACE yaml-cpp)
endif()
