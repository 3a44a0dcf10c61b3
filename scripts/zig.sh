# What builds Keel for other systems. Source it after common.sh.
packaging=$cache/package-venv

install_zig() {
  install_packages scripts/packages-{build,zig}.txt
  install_environment "$packaging" scripts/packaging-requirements.txt
  KEEL_ZIG=$(echo "$packaging"/lib/*/site-packages/ziglang/zig)
  export KEEL_ZIG
  build_flatc
}
