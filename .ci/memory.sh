#!/usr/bin/env bash
# Serves some of everything and stops, under `valgrind` or `asan` (which needs nightly Rust).
# step04-coroutines/README.md says what AddressSanitizer cannot see.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/server.sh

target=${CARGO_TARGET_DIR:-target}
case ${1:-} in
valgrind)
    cargo build --quiet "${STEPS[@]/#/--bin=}"
    binaries=$target/debug
    # Not "reachable": the logger and the standard library keep a few blocks in statics.
    checker=(valgrind --error-exitcode=99 --leak-check=full --suppressions=.ci/valgrind.supp
        "--errors-for-leak-kinds=definite,indirect,possible")
    # Valgrind 3.19 lets no other thread run while one waits in io_uring_enter.
    drivers=(edge)
    ;;
asan)
    host=$(rustc --print host-tuple)
    RUSTFLAGS=-Zsanitizer=address cargo +nightly build --quiet --target "$host" \
        --target-dir "$target/asan" "${STEPS[@]/#/--package=}"
    binaries=$target/asan/$host/debug
    checker=(env ASAN_OPTIONS=detect_stack_use_after_return=0)
    drivers=(edge uring)
    ;;
*)
    echo "usage: $0 valgrind|asan" >&2
    exit 2
    ;;
esac

head -c 300000 /dev/urandom >"$scratch/file"
runs=("${STEPS[@]:0:4}")
for io in "${drivers[@]}"; do
    runs+=("step05-tuning --io $io --runtime "{stackful,stackless})
done
for step in "${runs[@]}"; do
    read -ra words <<<"$step"
    start_server "${checker[@]}" "$binaries/${words[0]}" "${words[@]:1}" --root "$scratch"
    get=(curl --silent --show-error --fail --max-time 120)
    # One client stays connected, for the shutdown to close.
    exec 3<>"/dev/tcp/${address/://}"
    "${get[@]}" --parallel --no-progress-meter "http://$address/{plaintext,stats,sleep?ms=10,job?ms=10}" >/dev/null
    "${get[@]}" "http://$address/file" | cmp - "$scratch/file"
    "${get[@]}" --header 'Transfer-Encoding: chunked' --data-binary "@$scratch/file" \
        "http://$address/echo" | cmp - "$scratch/file"
    stop_server
    exec 3>&-
    ! grep -q 'switching stacks' "$scratch/stderr" || fail "$step has a stack that is not registered"
    echo "$step: clean under $1"
done
