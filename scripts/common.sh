# Shared by the scripts in this folder. Source it; it moves to the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache=${KEEL_BUILD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/keel}
venv=$cache/venv

say() { printf '== %s\n' "$*" >&2; }

# install_packages LIST...: installs those Debian packages of the lists that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian. Install the equivalents of the packages in: $*"
    return
  fi
  local package missing=() sudo=()
  for package in $(sort -u "$@"); do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  [[ $EUID == 0 ]] || sudo=(sudo)
  # The pinned sources come from apt's mirror too, so its lists must exist.
  if ((${#missing[@]})) || [[ -z $(apt-get indextargets 'Origin: Debian') ]]; then
    "${sudo[@]}" apt-get update -qq >&2
  fi
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# install_environment FOLDER REQUIREMENTS: makes a Python environment, outside the checkout.
install_environment() {
  cmp -s "$2" "$1/requirements.txt" && return
  say "Installing the Python packages of $2"
  [[ -x $1/bin/pip ]] || python3 -m venv "$1"
  "$1/bin/pip" install -q -r "$2" >&2
  cp "$2" "$1/requirements.txt"
}

install_python() { install_environment "$venv" scripts/requirements.txt; }

# install_from_conda FOLDER PACKAGE...
install_from_conda() {
  [[ ! -d $1/conda-meta ]] || return 0
  command -v micromamba >/dev/null || { say "This needs micromamba, for ${*:2}."; return 1; }
  micromamba create -q -y -p "$1" -c conda-forge "${@:2}" >&2
}

# unpack_from_debian FOLDER RELEASE ARCHITECTURE PACKAGE...: without installing them, or what they
# depend on.
unpack_from_debian() {
  [[ ! -d $1 ]] || return 0
  local state=$1.apt package mirror
  say "Fetching ${*:4} of Debian $2"
  rm -rf "$state"
  mkdir -p "$state"/{lists/partial,archives/partial,root}
  touch "$state/status"
  # shellcheck disable=SC2016 # apt expands it.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
  echo "deb [arch=$3] $mirror $2 main" >"$state/sources.list"
  local apt=(apt-get -qq -o APT::Architecture="$3" -o APT::Architectures="$3"
    -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-
    -o Dir::State::Lists="$state/lists" -o Dir::State::status="$state/status"
    -o Dir::Cache="$state" -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=1)
  "${apt[@]}" update
  # Of several versions of a kernel, the last is the newest.
  for package in "${@:4}"; do
    package=$(apt-cache "${apt[@]:2}" search --names-only "^$package\$" | sort -V | sed -n '$s/ .*//p')
    (cd "$state" && "${apt[@]}" download "$package")
  done
  for package in "$state"/*.deb; do dpkg-deb -x "$package" "$state/root"; done
  mv "$state/root" "$1"
  rm -rf "$state"
}

# build PRESET [CMAKE_OPTION...]
build() {
  local preset=$1 log
  shift
  say "Building. The first time takes 10 to 20 minutes on two cores."
  log=$(cmake --preset "$preset" "$@" 2>&1) || {
    printf '%s\n' "$log" >&2
    return 1
  }
  cmake --build --preset "$preset" >&2
}

# A cross build needs this machine's flatc.
build_flatc() {
  [[ -e build/build.ninja ]] || cmake --preset release >/dev/null
  cmake --build --preset release --target flatc >&2
}

# Python that can load the sanitized library. The interpreter itself leaks by design.
sanitized_python() {
  LD_PRELOAD="$(clang-19 -print-file-name="libclang_rt.asan-$(uname -m).so") libstdc++.so.6" \
    ASAN_OPTIONS=detect_leaks=0 "$venv/bin/python" "$@"
}
