# Sourced by the other scripts. `prepare EXTRAS` makes .venv and finds or fetches Java, once, and puts both on the PATH.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

install_extras() {
  local wanted extra extras is_installed=true
  IFS=, read -ra extras <<<"${1:-base}"
  wanted=$({ echo "$root"; cat "$root/pyproject.toml" "$root/constraints.txt"; } | cksum)
  for extra in "${extras[@]}"; do
    [ "$(cat "$root/.venv/installed-$extra" 2>/dev/null)" = "$wanted" ] || is_installed=false
  done
  "$is_installed" && return
  echo "Installing scoretally${1:+[$1]} and its pinned packages into .venv" >&2
  "$root/.venv/bin/python" -m pip install --quiet --disable-pip-version-check \
    --constraint "$root/constraints.txt" --editable "$root${1:+[$1]}" >&2
  for extra in base "${extras[@]}"; do
    echo "$wanted" >"$root/.venv/installed-$extra"
  done
}

is_java_25() { "$1" -version 2>&1 | grep -E 'version "25[."]' >/dev/null; }

prepare() {
  local version
  version=$(cat "$root/.python-version")
  if [ ! -x "$root/.venv/bin/pip" ] || [ ! -d "$root/.venv/lib/python$version" ]; then
    local python=${PYTHON:-python$version}
    if [[ "$("$python" --version 2>&1)" != "Python $version."* ]]; then
      echo "The scripts need Python $version. Put python$version on the PATH, or name it with PYTHON=..." >&2
      exit 2
    fi
    "$python" -m venv --clear "$root/.venv" >&2
  fi
  install_extras "$1"
  export PATH="$root/.venv/bin:$PATH"

  if ! is_java_25 "${JAVA_HOME:+$JAVA_HOME/bin/}java"; then
    export JAVA_HOME="$root/.jdk/lib/jvm"
    if ! is_java_25 "$JAVA_HOME/bin/java"; then
      install_extras conda
      echo "Found no Java 25, so installing one into .jdk" >&2
      python "$root/scripts/install_from_conda.py" "openjdk 25.*" "$root/.jdk"
    fi
  fi
}
