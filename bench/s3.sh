# shellcheck shell=bash
# The client's CPU time for each byte of S3, beside s5cmd's, against MinIO on loopback.
# As root: tests/lab/run bench/s3.sh

tools=${CARGO_TARGET_DIR:-$REPO/target}/lab-s5cmd
need_packages linux-perf
need_conda "$tools" s5cmd s5cmd
start_network
need_minio
start_minio
PATH=$tools/bin:$PATH AWS_REGION=us-east-1 on 0 cargo bench --manifest-path "$REPO/Cargo.toml" --offline -- s3
