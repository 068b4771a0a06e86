//! Stops a build for an unsupported system with one message, before the errors that would follow.
//! The tools borrow this script from here.

use std::env;

fn main() {
    // Tools and tests have paths compiled in. Naming a file by its whole path has cargo build them
    // again in a checkout that was moved or copied, where they would go on using the old one.
    let package = env::var("CARGO_MANIFEST_DIR").unwrap_or_default();
    println!("cargo::rerun-if-changed={package}/Cargo.toml");
    let [system, processor, bits] = ["OS", "ARCH", "POINTER_WIDTH"]
        .map(|fact| env::var(format!("CARGO_CFG_TARGET_{fact}")).unwrap_or_default());
    if !matches!((&*system, &*processor, &*bits), ("linux", "x86_64" | "aarch64", "64")) {
        println!(
            "cargo::error=Five Servers needs 64-bit Linux on x86-64 or AArch64, and this is \
             {system} on {processor}. Build it in a Linux virtual machine, a container or WSL2."
        );
    }
}
