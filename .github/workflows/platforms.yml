# What .ci/run cannot do on one Linux machine: build with each maker's own toolchain, and test there.
name: platforms

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  CMAKE_GENERATOR: Ninja
  CMAKE_BUILD_TYPE: Release

jobs:
  android:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: "17"}
      - uses: gradle/actions/setup-gradle@v4
        with: {gradle-version: "8.9"}
      - name: The AAR
        run: gradle --project-dir src/bindings/android assembleRelease
      - name: The program for a phone
        run: cmake --preset android-arm64 && cmake --build --preset android-arm64
      - name: The unit tests and the program for the emulator
        run: |
          sudo apt-get install -y googletest
          cmake --preset android-arm64 -B build-emulator -DANDROID_ABI=x86_64 \
            -DKEEL_BUILD_TESTS=ON -DKEEL_GOOGLETEST_SOURCE=/usr/src/googletest
          cmake --build build-emulator --target keel_tests keel_cli
          sudo chmod a+rw /dev/kvm
      - uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: 24
          arch: x86_64
          script: |
            adb push build-emulator/bin/keel_tests build-emulator/bin/keel examples /data/local/tmp
            adb shell 'cd /data/local/tmp && chmod +x keel keel_tests && ./keel_tests'
            adb shell 'cd /data/local/tmp && ./keel bench examples/bilstm.tflite --cache-dir cache'
      - uses: actions/upload-artifact@v4
        with:
          name: android
          path: |
            src/bindings/android/build/outputs/aar/*.aar
            build-android-arm64/bin/keel

  apple:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - run: brew install googletest llvm
      - name: macOS
        run: |
          cmake -B build -DKEEL_SYSTEM_LIBRARIES=OFF -DCMAKE_OSX_DEPLOYMENT_TARGET=13.0 \
            -DCMAKE_OBJCOPY="$(brew --prefix llvm)/bin/llvm-objcopy" -DKEEL_STATIC_PROGRAM=ON
          cmake --build build --target keel keel_tests keel_cli
          ctest --test-dir build --output-on-failure --tests-regex '^unit$'
      - name: Under the hardened runtime, without and with leave to generate code
        run: |
          codesign --force --sign - --options runtime build/bin/keel
          build/bin/keel bench examples/bilstm.tflite --kernels keel --cache-dir cache
          /usr/libexec/PlistBuddy -c 'Add :com.apple.security.cs.allow-jit bool true' jit.plist
          codesign --force --sign - --options runtime --entitlements jit.plist build/bin/keel
          build/bin/keel bench examples/bilstm.tflite --kernels keel --cache-dir cache
      - name: iOS
        run: |
          cmake -B build-ios -DCMAKE_SYSTEM_NAME=iOS -DCMAKE_OSX_ARCHITECTURES=arm64 \
            -DCMAKE_SYSTEM_PROCESSOR=arm64 -DCMAKE_OSX_DEPLOYMENT_TARGET=15.0 \
            -DKEEL_BUILD_CLI=OFF -DKEEL_BUILD_TESTS=OFF -DKEEL_FLATC="$PWD/build/deps/flatbuffers/flatc"
          cmake --build build-ios --target keel

  windows:
    runs-on: windows-2025
    defaults:
      run:
        shell: msys2 {0}
    steps:
      - uses: actions/checkout@v4
      - uses: msys2/setup-msys2@v2
        with:
          msystem: CLANG64
          install: git
          pacboy: clang:p cmake:p gtest:p llvm:p ninja:p python:p
      - run: |
          cmake -B build -DKEEL_SYSTEM_LIBRARIES=OFF
          cmake --build build --target keel_static keel_tests keel_cli
          ctest --test-dir build --output-on-failure --tests-regex '^unit$'
          build/bin/keel bench examples/bilstm.tflite --cache-dir cache
          build/bin/keel cache cache

  packages:
    runs-on: ubuntu-24.04
    container: debian:12
    strategy:
      matrix:
        target: [manylinux-x86_64, manylinux-aarch64, linux-aarch64, macos-arm64, windows-x86_64, swift, java]
    steps:
      - run: apt-get update && apt-get install -y bzip2 ca-certificates curl git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global safe.directory "$PWD" && scripts/package ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/
