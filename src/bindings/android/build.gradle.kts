// `gradle assembleRelease` leaves the AAR in build/outputs/aar. It needs CMake 3.25 or later.
plugins {
    id("com.android.library") version "8.7.3"
}

val checkout = file("../../..")

android {
    namespace = "keel"
    compileSdk = 35
    ndkVersion = "27.2.12479018"

    defaultConfig {
        minSdk = 24
        consumerProguardFiles("consumer-rules.pro")
        ndk.abiFilters += listOf("arm64-v8a", "x86_64")
        externalNativeBuild.cmake {
            targets += "keel_jni"
            arguments += listOf(
                "-DANDROID_STL=c++_static",
                "-DCMAKE_BUILD_TYPE=Release",
                "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG",
                "-DKEEL_BUILD_JAVA=ON",
                "-DKEEL_BUILD_CLI=OFF",
                "-DKEEL_BUILD_PYTHON=OFF",
                "-DKEEL_BUILD_TESTS=OFF",
            )
        }
    }

    externalNativeBuild.cmake {
        path = checkout.resolve("CMakeLists.txt")
        version = "3.25.0+"
    }

    sourceSets["main"].java.srcDir("../java")
}
