find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN stallmeter ${sources})
target_link_libraries(_native PRIVATE stallmeter_internal)
# nanobind's own sources are not held to our warnings.
target_compile_options(nanobind-static PRIVATE -w)
target_link_options(_native PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)

add_subdirectory(${PROJECT_SOURCE_DIR}/exporter ${PROJECT_BINARY_DIR}/exporter)

# The libraries that the wheel carries inherit an RPATH, as they would not a RUNPATH.
foreach(target _native stallmeter_command)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags LINKER:--as-needed)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/../stallmeter.libs)
endforeach()
set_target_properties(stallmeter_command PROPERTIES OUTPUT_NAME _command)
install(TARGETS _native stallmeter_command DESTINATION stallmeter)

function(run_at_install script arguments)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
    [[${Python_EXECUTABLE}]] -B [[${CMAKE_CURRENT_SOURCE_DIR}/${script}]] ${arguments}
    [[$<TARGET_FILE:_native>]] [[$<TARGET_FILE:stallmeter_command>]])")
endfunction()
run_at_install(carry_libraries.py [["${CMAKE_INSTALL_PREFIX}"]])
run_at_install(carry_licences.py "[[${SKBUILD_METADATA_DIR}/licenses]]
  [[${CLI11_DIR}]] [[${nlohmann_json_DIR}]] [[${STALLMETER_protozero_INCLUDE}/protozero]]")
