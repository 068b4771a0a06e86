//! A million coroutines alive at once, each on a stack with a guard page.
//!
//! ```sh
//! cargo run --release -p step05-tuning --example million_coroutines
//! ```
//!
//! It needs about 5 GB of memory, and Linux 6.13. Add `-- --count 50000` for fewer, `--mprotect`
//! to see where step 4's guards give out, and `--overflow` to have the last one test its guard.

use std::hint::black_box;
use std::{fs, io};

use clap::Parser;
use step04_coroutines::{Scheduler, start, wait};
use step05_tuning::LightlyGuardedStacks;

const STACK_SIZE: usize = 64 * 1024;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 1_000_000)]
    count: usize,
    #[arg(long)]
    mprotect: bool,
    #[arg(long)]
    overflow: bool,
}

fn main() -> io::Result<()> {
    let options = Options::parse();
    let scheduler = if options.mprotect {
        Scheduler::new()?.stack_size(STACK_SIZE)
    } else {
        Scheduler::new()?.stacks(LightlyGuardedStacks(STACK_SIZE))
    };
    scheduler.run(move || {
        for alive in 0..options.count {
            // Nothing wakes it but the scheduler's shutdown.
            if let Err(error) = start(|| drop(wait(None, |_| Ok(())))) {
                println!("stopped at {alive} coroutines");
                return Err(error);
            }
        }
        let mappings = fs::read_to_string("/proc/self/maps")?.lines().count();
        println!("{} coroutines alive, in {mappings} mappings", options.count);
        let status = fs::read_to_string("/proc/self/status")?;
        let is_wanted = |line: &&str| ["VmSize", "VmRSS", "VmPTE"].iter().any(|n| line.contains(n));
        for line in status.lines().filter(is_wanted) {
            println!("{line}");
        }
        if options.overflow { start(recurse) } else { Ok(()) }
    })?
}

fn recurse() {
    let frame = [0u8; 200];
    if black_box(true) {
        recurse();
    }
    black_box(&frame);
}
