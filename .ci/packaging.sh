#!/usr/bin/env bash
# The steps work away from the checkout: installed from git, installed from their packaged crates,
# and as libraries of somebody else's program. And a checkout works after it has been moved.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/server.sh
repository=$PWD
export CARGO_TARGET_DIR=$scratch/target

answers() {
    start_server "${@:2}"
    [[ $(curl --silent --max-time 60 "http://$address/") == "$1" ]] || fail "no answer from $2"
    stop_server
    echo "${2#"$scratch"/} serves"
}

cargo package --quiet --no-verify --package five-servers-common "${STEPS[@]/#/--package=}"
cd "$scratch"
cargo install --quiet --debug --locked --root from-git --git "file://$repository" "${STEPS[@]}"

git clone --quiet "$repository" before
(cd before && cargo course lab new 1 ../lab-before >/dev/null)
(cd lab-before && cargo lab hint >/dev/null)
mv before after
mv lab-before lab-after
(cd after && cargo course lab new 1 ../another >/dev/null) || fail "a moved checkout is lost"
(cd lab-after && cargo lab hint >/dev/null) || fail "a moved lab is lost"

# A lab is graded by the commit that it was made from, though its step has changed since.
cp after/step01-blocking/src/listener.rs lab-after/step01-blocking/src
sed --in-place 's/\bListener\b/Doorway/g' after/step01-blocking/{lab.toml,{src,tests}/*.rs}
git -C after -c user.name=test -c user.email= commit --quiet --all --message "Rename the listener"
(cd after && cargo course lab grade ../lab-after --task listen) || fail "a lab has lost its marks"

# The crates are in no registry, so they are pointed at one another.
mkdir .cargo crates
echo '[patch.crates-io]' >.cargo/config.toml
for name in five-servers-common "${STEPS[@]}"; do
    mkdir "crates/$name"
    tar --extract --strip-components=1 --directory "crates/$name" --file target/package/"$name"-*.crate
    echo "$name.path = '$scratch/crates/$name'" >>.cargo/config.toml
done
for step in "${STEPS[@]}"; do
    cargo install --quiet --debug --root from-crates --path "crates/$step" 2>"$scratch/stderr" ||
        fail "$step does not install"
    answers 'Hello, World!' "$scratch/from-git/bin/$step"
    answers 'Hello, World!' "$scratch/from-crates/bin/$step"
done

cargo new --quiet --vcs none outside
cd outside
printf '%s = "0.1"\n' five-servers-common step03-multi-reactor step04-coroutines >>Cargo.toml
cp "$repository/.ci/outside.rs" src/main.rs
cargo build --quiet 2>"$scratch/stderr" || fail "the outside program does not build"
answers 'From outside' "$scratch/target/debug/outside" 3
answers 'From outside' "$scratch/target/debug/outside" 4
