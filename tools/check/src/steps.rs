//! The course's five servers: what each promises, and the configurations in which it is checked.

use std::ffi::OsString;

use five_servers_harness::course::{ALL_OFF, parse_step};
use five_servers_harness::machine::io_uring_obstacle;

use crate::Ability::{self, Chat, CourseChoices, JobQueue, JobsOffTheLoop, TenThousandClients};
use crate::{Check, Subject, Weight};
use Coverage::Everything;

/// One of the course's servers.
#[derive(Debug)]
#[non_exhaustive]
pub struct Step {
    /// From 1 to 5.
    pub number: u8,
    /// The name of its folder, package and binary.
    pub package: &'static str,
    /// The flags that it takes besides those that the contract asks of every server.
    pub flags: &'static [&'static str],
    /// What it promises. The contract's exceptions are the abilities left out.
    pub abilities: &'static [Ability],
    /// How it is started. The first is the main one.
    pub configurations: &'static [Configuration],
}

/// One way to start a step.
#[derive(Debug)]
#[non_exhaustive]
pub struct Configuration {
    /// The first part of its tests' names.
    pub name: &'static str,
    /// Its flags, separated by spaces.
    pub arguments: &'static str,
    /// Which checks it gets.
    pub coverage: Coverage,
    /// Whether it is skipped where the kernel refuses io_uring.
    pub needs_io_uring: bool,
}

/// How much of the catalogue a configuration gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Every check.
    Everything,
    /// The [essential](Weight::Essential) checks alone.
    Essentials,
}

const EVERY_ABILITY: &[Ability] =
    &[JobsOffTheLoop, JobQueue, TenThousandClients, CourseChoices, Chat];

const WITH_AND_WITHOUT_WORKERS: &[Configuration] = &[
    Configuration::new("two_workers", "--workers 2", Everything),
    Configuration::new("no_workers", "--workers 0", Everything),
];

const fn short(name: &'static str, arguments: &'static str) -> Configuration {
    Configuration::new(name, arguments, Coverage::Essentials)
}

/// The steps, in order.
pub const STEPS: &[Step] = &[
    Step {
        number: 1,
        package: "step01-blocking",
        flags: &["--max-buffered", "--max-threads"],
        abilities: &[JobsOffTheLoop, CourseChoices, Chat],
        configurations: &[Configuration::new("default", "", Everything)],
    },
    Step {
        number: 2,
        package: "step02-single-reactor",
        flags: &["--max-buffered"],
        abilities: &[TenThousandClients, CourseChoices, Chat],
        configurations: &[Configuration::new("default", "", Everything)],
    },
    Step {
        number: 3,
        package: "step03-multi-reactor",
        flags: &["--max-buffered", "--workers", "--balance"],
        abilities: EVERY_ABILITY,
        configurations: WITH_AND_WITHOUT_WORKERS,
    },
    Step {
        number: 4,
        package: "step04-coroutines",
        flags: &["--max-buffered", "--workers", "--balance", "--stack-size"],
        abilities: EVERY_ABILITY,
        configurations: WITH_AND_WITHOUT_WORKERS,
    },
    Step {
        number: 5,
        package: "step05-tuning",
        flags: &[
            "--max-buffered",
            "--workers",
            "--balance",
            "--stack-size",
            "--io",
            "--runtime",
            "--light-guards",
            "--park-idle",
            "--sendfile",
        ],
        abilities: EVERY_ABILITY,
        configurations: &[
            Configuration::new("default", "", Everything),
            Configuration::new("all_off", ALL_OFF, Everything),
            Configuration::new("level", "--io level", Everything),
            Configuration::new("edge", "--io edge --workers 0", Everything),
            Configuration::new("uring", "--io uring --workers 0", Everything).on_io_uring(),
            Configuration::new("stackless", "--runtime stackless", Everything),
            // The default has each of these switches the other way.
            short("stackless_edge", "--runtime stackless --io edge --workers 0"),
            short("no_skip_reads", "--io edge --skip-reads off"),
            short("batch_wait", "--batch-wait on"),
            short("no_stack_pool", "--stack-pool off --stack-size 48K"),
            short("no_light_guards", "--light-guards off"),
            short("no_buffer_pool", "--buffer-pool off --buffer-size 1K"),
            short("no_park_idle", "--park-idle off"),
            short("no_sendfile", "--sendfile off"),
            short("no_file_cache", "--file-cache off"),
            short("no_disk_pool", "--disk-pool off --short-turns off --lean-accept off"),
            short("no_gather_writes", "--gather-writes off"),
            short("no_reuse_port", "--reuse-port off"),
            short("pinned", "--pin on"),
        ],
    },
];

impl Step {
    /// Finds a step by its number (`3`, `03`, `step03`) or its package's name.
    pub fn named(name: &str) -> Option<&'static Self> {
        STEPS.get(parse_step(name).ok()? - 1)
    }

    /// `program`, held to this step's promises.
    pub fn subject(&self, program: impl Into<OsString>) -> Subject {
        let mut subject = Subject::new(program);
        subject.flags.extend(self.flags);
        subject.abilities = self.abilities.to_vec();
        subject
    }
}

impl Configuration {
    /// A configuration that runs on any kernel.
    pub const fn new(name: &'static str, arguments: &'static str, coverage: Coverage) -> Self {
        Self { name, arguments, coverage, needs_io_uring: false }
    }

    /// Skips it where the kernel refuses io_uring.
    pub const fn on_io_uring(mut self) -> Self {
        self.needs_io_uring = true;
        self
    }

    /// `subject`, started in this configuration.
    pub fn apply(&self, subject: Subject) -> Subject {
        subject.with_arguments(self.arguments.split_whitespace())
    }

    /// Whether its coverage includes `check`.
    pub fn covers(&self, check: &Check) -> bool {
        self.coverage == Everything || check.weight == Weight::Essential
    }

    /// Why it cannot run on this machine, if it cannot.
    pub fn obstacle(&self) -> Option<String> {
        self.needs_io_uring.then(io_uring_obstacle).flatten()
    }
}
