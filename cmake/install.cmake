include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/stallmeter)
get_target_property(STALLMETER_LIBRARY_TYPE stallmeter TYPE)
configure_file(cmake/stallmeter-config.cmake.in stallmeter-config.cmake @ONLY)
write_basic_package_version_file(stallmeter-config-version.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS stallmeter EXPORT stallmeter-targets)
install(EXPORT stallmeter-targets NAMESPACE stallmeter:: DESTINATION ${package_dir})
install(DIRECTORY lib/include/stallmeter TYPE INCLUDE)
install(FILES
  cmake/dependencies.cmake
  ${PROJECT_BINARY_DIR}/stallmeter-config.cmake
  ${PROJECT_BINARY_DIR}/stallmeter-config-version.cmake
  DESTINATION ${package_dir})
install(FILES LICENSE TYPE DOC)
if(STALLMETER_BUILD_COMMAND)
  install(TARGETS stallmeter_command)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The stallmeter maintainers")
  set(CPACK_STRIP_FILES ON)
  # By component, or it would rewrite install_manifest.txt, which an install may have left to root.
  set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};stallmeter;Unspecified;/")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  if(STALLMETER_LIBRARY_TYPE STREQUAL STATIC_LIBRARY)
    set(CPACK_DEBIAN_PACKAGE_DEPENDS "libabsl-dev, libcivetweb-dev, libisal-dev, libyaml-cpp-dev")
  endif()
  include(CPack)
endif()
