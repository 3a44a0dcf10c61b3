# The modules of a manylinux wheel that serves every Python. nanobind has the stable ABI from 3.12 on,
# so each older version gets a module of its own, which that Python prefers by its name.
#
# KEEL_WHEEL_PYTHONS is a folder with the headers of each version, and NANOBIND_DIR is nanobind's
# package. Its own CMake files can serve only one Python.
keel_sources(sources .)
foreach(minor 10 11 12)
  set(module keel_python_3${minor})
  add_library(${module} MODULE ${sources} "${NANOBIND_DIR}/src/nb_combined.cpp")
  target_include_directories(${module} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_include_directories(${module} SYSTEM PRIVATE
    "${KEEL_WHEEL_PYTHONS}/python3.${minor}" "${NANOBIND_DIR}/include"
    "${NANOBIND_DIR}/ext/robin_map/include")
  target_compile_definitions(${module} PRIVATE NB_DOMAIN=keel NB_COMPACT_ASSERTIONS)
  target_compile_options(${module} PRIVATE -w -Os -fno-strict-aliasing)
  target_link_libraries(${module} PRIVATE keel)
  target_link_options(${module} PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" LINKER:--gc-sections)
  set(tag cpython-3${minor}-${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
  if(minor EQUAL 12)
    set(tag abi3)
    target_compile_definitions(${module} PRIVATE Py_LIMITED_API=0x030C0000)
    target_compile_options(${module} PRIVATE -include stdio.h) # nanobind expects Python.h to.
  endif()
  set_target_properties(${module} PROPERTIES PREFIX "" OUTPUT_NAME _native.${tag})
  set_property(GLOBAL APPEND PROPERTY KEEL_PYTHON_MODULES ${module})
endforeach()
file(GLOB licence "${NANOBIND_DIR}-*.dist-info/licenses/LICENSE")
install(FILES ${licence} DESTINATION keel/licenses/nanobind COMPONENT wheel)
