# shellcheck shell=bash disable=SC2034
# What the scripts that build and package the binary share.

DEPLOY=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

refuse() {
  echo "error: $*" >&2
  exit 2
}

# identify BINARY: sets $ARCHITECTURE to Debian's name for it, and $EMULATOR to what runs it here, if
# this machine is of another.
identify() {
  local machine
  # e_machine, in the ELF header.
  case $(od -An -tu2 -j18 -N2 -- "$1" | tr -d ' ') in
    62) machine=x86_64 ARCHITECTURE=amd64 ;;
    183) machine=aarch64 ARCHITECTURE=arm64 ;;
    *) machine=$(uname -m) ARCHITECTURE= ;;
  esac
  EMULATOR=
  [[ $machine == "$(uname -m)" ]] || EMULATOR=$(type -P "qemu-$machine" || type -P "qemu-$machine-static") ||
    refuse "$1 is for $machine, and packaging has to run it; install qemu-user"
}

# staged ARGUMENT...: runs the staged binary.
staged() {
  ${EMULATOR:+"$EMULATOR"} "$STAGED" "$@"
}

# stage BINARY PLACE [dynamic]: makes the folder $STAGE with the binary at PLACE, and sets $VERSION.
stage() {
  [[ -f $1 && -x $1 ]] || refuse "$1 is not a program; deploy/build-static.sh makes one"
  if [[ $(ldd -- "$1" 2>&1) == *' => '* ]]; then
    [[ ${3:-} ]] || refuse "$1 needs shared libraries; deploy/build-static.sh makes one that doesn't"
  else
    [[ ! ${3:-} ]] || refuse "$1 is static, and can't load CUDA; deploy/build-dynamic.sh makes one that can"
  fi
  identify "$1"
  umask 022
  STAGE=$(mktemp -d)
  trap 'rm -rf "$STAGE"' EXIT
  chmod 755 "$STAGE"
  STAGED=$STAGE/$2
  install -D -- "$1" "$STAGED"
  VERSION=$(staged --version)
  [[ $VERSION == 'stallbench '* ]] || refuse "$1 is not stallbench"
  VERSION=${VERSION#stallbench }
}

# stage_licences BINARY
stage_licences() {
  [[ -f $1.notices ]] || refuse "$1.notices is missing; deploy/build-static.sh writes it beside the binary"
  install -D -m 644 -- "$1.notices" "$STAGE/usr/share/doc/stallbench/LICENSE-THIRD-PARTY"
  install -D -m 644 -t "$STAGE/usr/share/doc/stallbench" "$DEPLOY"/../LICENSE-{MIT,APACHE}
}

# write_notices BINARY TARGET [WHAT-ELSE-IT-HOLDS]: most of its crates ask that their notices go with it.
write_notices() {
  {
    echo "This binary holds ${3:-}Rust's standard library (MIT or Apache 2.0), and these crates."
    cargo tree --locked --package stallbench --edges normal,no-proc-macro --target "$2" \
      --prefix none --format '{p} {l}, from {r}' | sed '/(\//d; s/ (\*)$//' | sort -u |
      while read -r crate version licence; do
        printf '\n==== %s %s: %s\n\n' "$crate" "$version" "${licence%, from}"
        # Deeper files cover the C code that a crate bundles, such as ring's.
        find "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$crate-${version#v}" -maxdepth 3 -type f \
          \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
      done
  } >"$1.notices"
}
