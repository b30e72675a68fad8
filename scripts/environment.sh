# Sourced by the other scripts. `prepare EXTRAS` makes .venv and finds or fetches Java, once, and puts both on the PATH.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

install_extras() {
  local stamp="$root/.venv/installed-${1:-base}" wanted
  wanted=$({ echo "$root"; cat "$root/pyproject.toml" "$root/constraints.txt"; } | cksum)
  [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
  echo "Installing scoretally${1:+[$1]} and its pinned packages into .venv" >&2
  "$root/.venv/bin/python" -m pip install --quiet --disable-pip-version-check \
    --constraint "$root/constraints.txt" --editable "$root${1:+[$1]}" >&2
  echo "$wanted" >"$stamp"
}

suits_spark() { "$1" -version 2>&1 | grep -E 'version "(17|21)[."]' >/dev/null; }

prepare() {
  if [ ! -x "$root/.venv/bin/pip" ]; then
    local python=${PYTHON:-python3}
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
      echo "scoretally needs Python 3.10 or later. Name one with PYTHON=..." >&2
      exit 2
    fi
    "$python" -m venv "$root/.venv" >&2
  fi
  install_extras "$1"
  export PATH="$root/.venv/bin:$PATH"

  if ! suits_spark "${JAVA_HOME:+$JAVA_HOME/bin/}java"; then
    export JAVA_HOME="$root/.jdk/lib/jvm"
    if ! suits_spark "$JAVA_HOME/bin/java"; then
      install_extras conda
      echo "Found no Java 17 or 21, so installing one into .jdk" >&2
      python "$root/scripts/install_from_conda.py" "openjdk 21.*" "$root/.jdk"
    fi
  fi
}
