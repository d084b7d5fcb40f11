#!/usr/bin/env bash
# Builds a binary that needs no shared library, and prints its path: build-static.sh [ARCHITECTURE]
# The architecture is x86_64 or aarch64, and by default this machine's. The binary's third-party
# notices are written beside it.
set -euo pipefail
# shellcheck source=deploy/common.sh
source "$(dirname "$0")/common.sh"
cd "$DEPLOY/.."

(($# <= 1)) || refuse "usage: $0 [x86_64 | aarch64]"
host=$(rustc -vV | sed -n 's/^host: //p')
case ${1:-} in
  '') target=$host ;;
  x86_64 | amd64) target=x86_64-unknown-linux-gnu ;;
  aarch64 | arm64) target=aarch64-unknown-linux-gnu ;;
  *) refuse "usage: $0 [x86_64 | aarch64]" ;;
esac

if [[ $target != "$host" ]]; then
  [[ -d $(rustc --print target-libdir --target "$target") ]] ||
    refuse "Rust lacks its library for $target; run \`rustup target add $target\`"
  name=${target^^}
  linker=CARGO_TARGET_${name//-/_}_LINKER
  compiler=${target/-unknown/}
  export "$linker=${!linker:-$compiler-gcc}"
  command -v "${!linker}" >/dev/null ||
    refuse "${!linker} is missing; on Debian or Ubuntu, run \`apt install gcc-${compiler/_/-}\`"
fi

# With an explicit target the flag spares build scripts and macros, which can't be static.
RUSTFLAGS="${RUSTFLAGS:-} -C target-feature=+crt-static" \
  cargo build --release --locked --bin stallbench --target "$target" >&2
binary=$(realpath "${CARGO_TARGET_DIR:-target}/$target/release/stallbench")

write_notices "$binary" "$target" "the GNU C Library (LGPL 2.1 or later), "
{
  printf '\n==== GNU C Library: LGPL-2.1-or-later, from https://www.gnu.org/software/libc/\n\n'
  # Debian and Red Hat keep its text in different places.
  cat /usr/share/common-licenses/LGPL-2.1 /usr/share/licenses/glibc/COPYING.LIB 2>/dev/null || true
} >>"$binary.notices"
echo "$binary"
