# shellcheck shell=bash
# The static binary, the image and the Debian package each run a plan, and none of them as root.

need_packages man-db zsh fish
start_network
build_image
small_plan >plan.toml
install -d -o nobody work work/data
run_small=(run "$DIR/plan.toml" --local 2 --target "$DIR/work/data")

exits 0 as_nobody "$STATIC" "${run_small[@]}" --out work/static
expect_small_plan work/static/result.json 2 "the static binary runs a plan"
exits 2 "$REPO/deploy/build-deb.sh" /bin/ls
said 'needs shared libraries'

container=$(buildah from --pull-never "$IMAGE")
[[ $(find "$(buildah mount "$container")" -type f -not -name 'LICENSE-*' -printf %P) == stallbench ]] ||
  fail "the image holds more than the binary and its licences"
buildah inspect --type image "$IMAGE" >image.json
expect image.json "the image starts the binary" '.OCIv1.config.Entrypoint == ["/stallbench"]'
install -d -o 65532 volume
cp plan.toml volume
exits 0 buildah run --isolation chroot --network host --volume "$DIR/volume:/work" "$container" -- \
  /stallbench run /work/plan.toml --local 2 --target /work --out /work/out --join-timeout 1m
expect_small_plan volume/out/result.json 2 "the image runs a plan"
[[ $(stat -c %u volume/out/result.json) == 65532 ]] || fail "the image's user is not 65532"

# Built by an ordinary user, and installed by dpkg into a root of its own.
mkdir source
cp -r "$REPO/deploy" "$REPO"/LICENSE-* source
package=$(as_nobody source/deploy/build-deb.sh "$STATIC" work/dist)
exits 2 as_nobody source/deploy/build-deb.sh "$STATIC" work/dist
said 'already exists'
mkdir -p root/var/lib/dpkg
dpkg_there=(dpkg --root "$DIR/root" --log "$DIR/dpkg.log" --force-script-chrootless)
exits 0 "${dpkg_there[@]}" --install "$package"
[[ -z $(find root/usr root/etc -not -user root -o -perm /022) ]] || fail "installed files are not root's alone"
exits 0 as_nobody root/usr/bin/stallbench "${run_small[@]}" --out work/deb
expect_small_plan work/deb/result.json 2 "the installed package runs a plan"
for notice in '^==== rustls v' 'fiat-crypto authors' 'GNU LESSER GENERAL PUBLIC LICENSE'; do
  grep -q "$notice" root/usr/share/doc/stallbench/LICENSE-THIRD-PARTY || fail "the package lacks the notice $notice"
done
for binary in "$STATIC" "$DIR/root/usr/bin/stallbench"; do
  exits 0 as_nobody env --chdir work "$binary" run quick
  said '^saved in stallbench-results/quick-'
done
test -f root/usr/lib/systemd/system/stallbench-agent@.service

share=$DIR/root/usr/share
MANPATH=$share/man LC_ALL=C.UTF-8 man --warnings stallbench >last.log 2>man.log
[[ ! -s man.log ]] || fail "the man page has faults"
said '^STALLBENCH AGENT'
exits 0 zsh -n "$share/zsh/vendor-completions/_stallbench"
exits 0 env HOME="$DIR" fish --no-config -c "source $share/fish/vendor_completions.d/stallbench.fish; complete -C 'stallbench agent --st'"
said '^--stay'
exits 0 bash -n "$share/bash-completion/completions/stallbench"

echo 'STALLBENCH_JOIN=login1:7447' >>root/etc/stallbench/agent.env
exits 0 "${dpkg_there[@]}" --install "$package"
grep -q login1 root/etc/stallbench/agent.env || fail "installing again lost the site's settings"
exits 0 "${dpkg_there[@]}" --purge stallbench
[[ -z $(find root -type f -not -path 'root/var/*') ]] || fail "purging left files"
echo "ok: settings survive an upgrade, and a purge leaves nothing"

need_dynamic_binary
cp "$STATIC.notices" "$DYNAMIC.notices"
exits 2 "$REPO/deploy/build-deb.sh" --gpu "$STATIC" work/dist
said "can't load CUDA"
for_gpus=$(as_nobody source/deploy/build-deb.sh --gpu "$DYNAMIC" work/dist)
exits 0 "${dpkg_there[@]}" --install "$package"
# That root has no libc of its own.
exits 0 "${dpkg_there[@]}" --force-depends --install "$for_gpus"
said 'stallbench-gpu depends on libc6 \(>= 2\.'
echo 'workload = [{ kind = "stream", bytes_per_rank = "1MiB", gpu = "copy" }]' >gpu.toml
exits 3 as_nobody "$STATIC" run gpu.toml --local 1 --target work/data --out work/no-libraries
said "libcuda.so.1 can't be loaded by this static binary; install the package stallbench-gpu"
exits 3 as_nobody env CUDA_VISIBLE_DEVICES= root/usr/bin/stallbench run gpu.toml --local 1 --target work/data --out work/no-gpu
said "libcuda.so.1 can't be (loaded \(|used)"
