# The libraries that read and write pictures and sound, from pinned source.

keel_fetch_pinned(stb
  POOL libs/libstb/libstb_0.0~git20241109.5c20573+ds.orig.tar.xz
  SHA256 a3a5820445a7dd063516bb542a5cd54ced8efc9c5a30bfbaae1bab6dec2c1a74
  GIT https://github.com/nothings/stb.git REVISION 5c20573)
set(stb_headers stb_easy_font.h stb_image.h stb_image_write.h)
list(TRANSFORM stb_headers PREPEND "${stb_SOURCE_DIR}/")
file(COPY ${stb_headers} DESTINATION "${keel_deps}/stb/stb")
file(CONFIGURE OUTPUT "${keel_deps}/stb/stb.c"
     CONTENT "#include <stb/stb_image.h>\n#include <stb/stb_image_write.h>\n")
keel_compile_pinned(media stb "${keel_deps}/stb" stb.c)
target_compile_definitions(keel_pinned_stb PRIVATE
  STB_IMAGE_IMPLEMENTATION STB_IMAGE_WRITE_IMPLEMENTATION)

keel_fetch_pinned(exif
  POOL libe/libexif/libexif_0.6.25.orig.tar.gz
  SHA256 ee0795432c20d2fdb2a8a579dd6fc0e19d402e36f14f42c03ab60d2345950f09
  GIT https://github.com/libexif/libexif.git REVISION v0.6.25)
keel_compile_pinned(media exif "${exif_SOURCE_DIR}" libexif/*.c libexif/*/*.c)
# All that its configure script would write.
file(CONFIGURE OUTPUT "${keel_deps}/exif/config.h" CONTENT "#define GETTEXT_PACKAGE \"libexif\"\n")
file(CONFIGURE OUTPUT "${keel_deps}/exif/libexif/_stdint.h" CONTENT "#include <stdint.h>\n")
target_include_directories(keel_pinned_exif SYSTEM PUBLIC "${keel_deps}/exif")

keel_fetch_pinned(sndfile
  POOL libs/libsndfile/libsndfile_1.2.2.orig.tar.gz
  SHA256 ffe12ef8add3eaca876f04087734e6e8e029350082f3251f565fa9da55b52121
  GIT https://github.com/libsndfile/libsndfile.git REVISION 1.2.2)
keel_fetch_pinned(samplerate
  POOL libs/libsamplerate/libsamplerate_0.2.2.orig.tar.gz
  SHA256 16e881487f184250deb4fcb60432d7556ab12cb58caea71ef23960aec6c0405a
  GIT https://github.com/libsndfile/libsamplerate.git REVISION 0.2.2)
function(keel_add_audio_libraries)
  foreach(option BUILD_SHARED_LIBS BUILD_TESTING BUILD_PROGRAMS BUILD_EXAMPLES ENABLE_CPACK
          ENABLE_EXTERNAL_LIBS ENABLE_MPEG ENABLE_PACKAGE_CONFIG LIBSAMPLERATE_EXAMPLES
          LIBSAMPLERATE_INSTALL LIBSAMPLERATE_ENABLE_SINC_BEST_CONVERTER)
    set(${option} OFF)
  endforeach()
  keel_add_project(sndfile)
  keel_add_project(samplerate)
  target_link_libraries(keel_media INTERFACE SndFile::sndfile SampleRate::samplerate)
endfunction()
keel_add_audio_libraries()

# libjpeg-turbo refuses to be a subproject. Its plain C gives the same pixels as its assembly.
keel_fetch_pinned(turbojpeg
  POOL libj/libjpeg-turbo/libjpeg-turbo_2.1.5.orig.tar.gz
  SHA256 254f3642b04e309fee775123133c6464181addc150499561020312ec61c1bf7c
  GIT https://github.com/libjpeg-turbo/libjpeg-turbo.git REVISION 2.1.5)
include(ExternalProject)
set(turbojpeg_archive "${keel_deps}/turbojpeg/libjpeg.a")
ExternalProject_Add(keel_pinned_turbojpeg
  SOURCE_DIR "${turbojpeg_SOURCE_DIR}" BINARY_DIR "${keel_deps}/turbojpeg"
  CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DENABLE_SHARED=OFF -DWITH_SIMD=OFF
             "-DCMAKE_INSTALL_PREFIX=${keel_deps}/turbojpeg"
             -DCMAKE_POSITION_INDEPENDENT_CODE=ON "-DCMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE}"
             "-DKEEL_ZIG_TARGET=${KEEL_ZIG_TARGET}" "-DKEEL_ZIG_TOOLS=${KEEL_ZIG_TOOLS}"
             "-DCMAKE_C_COMPILER=${CMAKE_C_COMPILER}" --no-warn-unused-cli
  BUILD_COMMAND "${CMAKE_COMMAND}" --build . --target jpeg-static
  BUILD_BYPRODUCTS "${turbojpeg_archive}" INSTALL_COMMAND "" EXCLUDE_FROM_ALL ON)
target_include_directories(keel_media SYSTEM INTERFACE "${turbojpeg_SOURCE_DIR}"
                           "${keel_deps}/turbojpeg")
add_dependencies(keel_media keel_pinned_turbojpeg)  # It writes jconfig.h.
target_link_libraries(keel_media INTERFACE "${turbojpeg_archive}")
