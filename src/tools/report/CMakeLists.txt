set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
file(GLOB web_files CONFIGURE_DEPENDS web/*.css web/*.html web/*.js)

# dagre lays out the profile's graph. This bundle has its licence and those of its two libraries.
keel_fetch_pinned(dagre
  POOL p/python-xstatic-dagre/python-xstatic-dagre_0.6.4.0.orig.tar.xz
  SHA256 3e36229d8064426e038b2fb0ef4b17ed9b324eb1877692d517b5245341c43856
  GIT https://opendev.org/openstack/xstatic-dagre.git REVISION 0.6.4.0)
set(dagre "${generated}/library_profile_dagre.js")
configure_file("${dagre_SOURCE_DIR}/xstatic/pkg/dagre/data/dagre.js" "${dagre}" COPYONLY)
list(APPEND web_files "${dagre}")

set(embedded "${generated}/src/tools/report/web/files.inc")
add_custom_command(
  OUTPUT "${embedded}"
  COMMAND "${CMAKE_COMMAND}" "-DFILES=${web_files}" "-DOUTPUT=${embedded}"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/web/embed.cmake"
  DEPENDS ${web_files} web/embed.cmake
  VERBATIM)

find_package(Threads REQUIRED)
keel_tool_component(report SUBFOLDERS profile web GENERATED "${embedded}" PUBLIC keel_tools_session
                    PRIVATE keel_platform keel_tools_peak Threads::Threads)
target_include_directories(keel_tools_report SYSTEM PRIVATE "${generated}")
