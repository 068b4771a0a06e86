#!/usr/bin/env bash
# Runs the context switch's tests for AArch64 under qemu-user. With --all, it runs them optimised too,
# and adds every ladder, the tests of channels and functions, and an echo exchange with step 4's server.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/install.sh
source .ci/server.sh

triple=aarch64-unknown-linux-gnu
need_aarch64

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}/cross
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
export FIVE_SERVERS_EMULATED=1
# Without this, qemu 7.2 can deadlock in GLib when a test starts a process.
export G_SLICE=always-malloc

# The tests build their examples with --workspace, and another choice would compile everything twice.
cross=(--quiet --workspace --target "$triple")
tests=(--test={coroutine,scheduler,shutdown,textbook})
if [[ ${1:-} == --all ]]; then
    cargo build "${cross[@]}" "${STEPS[@]/#/--bin=}"
    tests+=(--test={diagnosis,examples,ladder,net,together,functions,function_endings,async_functions})
fi
cargo test "${cross[@]}" "${tests[@]}"
if [[ ${1:-} == --all ]]; then
    cargo test "${cross[@]}" "${tests[@]}" --config "$OPTIMISE_STEP_4"
fi
