#!/usr/bin/env bash
# Run once, as root, when the image is built. Whatever can be compiled now is, since grading has
# ten minutes on half a core.
set -euo pipefail
cd "$(dirname "$0")"
mapfile -t arguments <arguments

if ! command -v cc >/dev/null || ! command -v curl >/dev/null; then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install --yes build-essential ca-certificates curl
fi
export CARGO_HOME=$PWD/cargo
if ! command -v cargo >/dev/null; then
    export RUSTUP_HOME=$PWD/rustup PATH=$CARGO_HOME/bin:$PATH
    curl --proto =https --silent --show-error --fail https://sh.rustup.rs |
        sh -s -- -y --profile minimal --no-modify-path
fi
export -p | grep -E '^declare -x (CARGO_HOME|RUSTUP_HOME|PATH)=' >environment

cargo build --locked --manifest-path course/Cargo.toml --package five-servers-lab
grader=course/target/debug/five-servers-lab
# Grading has no network, so fetch what a lab that was made at a release needs, too.
for release in course/releases/*.tar.gz; do
    # A project has a name where a lab has a number, and may be newer than the release.
    [[ ${arguments[0]} == [1-5] ]] || break
    $grader verify --quick "${arguments[0]}" --edition "$(basename "$release" .tar.gz)"
done
$grader verify --quick "${arguments[@]}"

# A student may have written the switch for AArch64 alone.
if [[ ${arguments[0]} == 4 && $(uname -m) == x86_64 ]]; then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install --yes gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    triple=aarch64-unknown-linux-gnu
    [[ -d $(rustc --print target-libdir --target $triple) ]] || rustup target add $triple
    (cd course/target/scratch/source && CARGO_TARGET_DIR=../build CARGO_PROFILE_DEV_DEBUG=false \
        cargo test --no-run --target $triple --config "target.$triple.linker='aarch64-linux-gnu-gcc'")
fi

chmod -R a+rX .
chown -R nobody cargo course/target/scratch
if ! setpriv --reuid=nobody --regid=nogroup --clear-groups cargo --version; then
    echo "Grading runs as nobody, who cannot run this cargo. Take it off the PATH." >&2 && exit 1
fi
