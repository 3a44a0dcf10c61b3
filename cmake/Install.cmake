# What `cmake --install` puts under a prefix, which may be moved afterwards.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/keel")
set_target_properties(keel_headers PROPERTIES EXPORT_NAME headers)
keel_find_libraries_in(keel_tflite_c .)
keel_find_libraries_in(keel_delegate .)
set(libraries keel keel_headers keel_tflite_c keel_delegate)
if(TARGET keel_static)
  list(APPEND libraries keel_static)
endif()
install(TARGETS ${libraries} EXPORT keel
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/keel src/compat/include/keel TYPE INCLUDE)
install(FILES LICENSE TYPE DOC COMPONENT licences)
keel_install_pinned_licences("${CMAKE_INSTALL_DOCDIR}/licenses" COMPONENT licences)

if(TARGET keel_cli)
  if(NOT KEEL_STATIC_PROGRAM)
    file(RELATIVE_PATH folder "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
    keel_find_libraries_in(keel_cli "${folder}")
  endif()
  install(TARGETS keel_cli)
endif()

# The libraries need no other package, so the exported targets are the whole configuration.
install(EXPORT keel NAMESPACE keel:: FILE keelConfig.cmake DESTINATION "${package_folder}")
write_basic_package_version_file(keelConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/keelConfigVersion.cmake" DESTINATION "${package_folder}")

file(RELATIVE_PATH headers "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
foreach(library keel keel_tflite_c)
  configure_file(cmake/library.pc.in ${library}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${library}.pc"
          DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endforeach()
