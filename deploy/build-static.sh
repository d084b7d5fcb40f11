#!/usr/bin/env bash
# Builds a binary for this machine's architecture that needs no shared library, and prints its path.
set -euo pipefail
cd "$(dirname "$0")/.."

# With an explicit target the flag spares build scripts and macros, which can't be static.
target=$(rustc -vV | sed -n 's/^host: //p')
RUSTFLAGS="${RUSTFLAGS:-} -C target-feature=+crt-static" \
  cargo build --release --locked --bin stallbench --target "$target" >&2
realpath "${CARGO_TARGET_DIR:-target}/$target/release/stallbench"
