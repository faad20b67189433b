#!/usr/bin/env bash
# Usage: scripts/find_python.sh VERSION
# Prints the path of Python VERSION (MAJOR.MINOR). Without it, prints that of `python3` if its version is between 3.10 and VERSION.
set -euo pipefail
version=$1

# Prints the path of the interpreter $1 if its version is between $2 and VERSION, and exits.
try_interpreter() {
  "$1" -c '
import sys
minimum, maximum = (tuple(map(int, version.split("."))) for version in sys.argv[1:])
if not minimum <= sys.version_info[:2] <= maximum:
    sys.exit(1)
print(sys.executable)' "$2" "$version" 2>/dev/null && exit || true
}

# A pyenv shim is on PATH for every installed version, but runs only for the selected one.
while read -r candidate; do
  PYENV_VERSION=$version try_interpreter "$candidate" "$version"
done < <(type -ap "python$version" || true; uv python find --no-project "$version" 2>/dev/null || true)
try_interpreter python3 3.10
echo "Python $version is needed: install it with \`uv python install $version\` (https://docs.astral.sh/uv/) or \`pyenv install $version\`." >&2
exit 1
