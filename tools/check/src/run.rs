//! Runs one check under a deadline, and reports on it.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use five_servers_harness::machine::{find_program, io_uring_obstacle};
use five_servers_harness::may_skip;

use crate::drive::Session;
use crate::{Body, Check, Failure, Outcome, Remark, Stop, Subject, descriptors};

/// How often a check is tried when the machine keeps disturbing it.
const ATTEMPTS: usize = 3;

/// How a check ended.
#[derive(Debug)]
pub enum Verdict {
    /// The server kept the contract.
    Passed,
    /// The check did not run, for this reason.
    Skipped(String),
    /// The server broke the contract.
    Failed(Box<Failure>),
}

/// The result of running a check.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// How it ended.
    pub verdict: Verdict,
    /// What it did and measured, whether it passed or not.
    pub notes: Vec<String>,
}

impl Check {
    /// Starts `subject`, tries it, and kills whatever was started. Checks may run in parallel.
    pub fn run(&self, subject: &Subject) -> Report {
        let body = self.body;
        judge(self, subject, subject.patience * 8, move |session| run_body(body, session))
    }
}

/// Runs `body` with what `check` declares.
pub(crate) fn judge(
    check: &Check,
    subject: &Subject,
    deadline: Duration,
    body: impl Fn(&Session) -> Outcome + Copy + Send + 'static,
) -> Report {
    if let Some(reason) = subject.exemption(check) {
        return Report { verdict: Verdict::Skipped(reason), notes: Vec::new() };
    }
    let mut attempts = 0;
    loop {
        attempts += 1;
        let session = Arc::new(Session::new(subject.clone(), check.clone()));
        let shared = Arc::clone(&session);
        let verdict = match attempt(check, deadline, move || body(&shared)) {
            Ok(()) => Some(Verdict::Passed),
            Err(Stop::Failed(remark)) => Some(Verdict::Failed(session.explain(remark))),
            Err(Stop::Skipped(reason)) => Some(skip(&session, reason)),
            Err(Stop::Disturbed) if attempts < ATTEMPTS => None,
            Err(Stop::Disturbed) => {
                let reason = format!("it failed {ATTEMPTS} times, each after this machine stalled");
                Some(skip(&session, reason))
            }
        };
        session.kill_all();
        if let Some(verdict) = verdict {
            return Report { verdict, notes: session.notes() };
        }
    }
}

fn skip(session: &Session, reason: String) -> Verdict {
    if may_skip(&reason) {
        return Verdict::Skipped(reason);
    }
    Verdict::Failed(session.explain(Remark {
        expected: "the check to run, because CI is set".to_owned(),
        happened: reason,
        cause: Some("The fault may be the machine's. `cargo course doctor` says what it lacks."),
        ..Remark::default()
    }))
}

/// The body gets a thread that can be left behind. It ends soon after its server is killed.
fn attempt(
    check: &Check,
    deadline: Duration,
    body: impl FnOnce() -> Outcome + Send + 'static,
) -> Outcome {
    let _reservation = descriptors::reserve(check.clients)?;
    if let Some(tool) = check.tool.filter(|tool| find_program(tool).is_none()) {
        return Err(Stop::Skipped(format!("{tool} is not installed")));
    }
    if let Some(obstacle) = check.uses_io_uring.then(io_uring_obstacle).flatten() {
        return Err(Stop::Skipped(obstacle));
    }

    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(body()))?;
    receiver.recv_timeout(deadline).unwrap_or_else(|error| {
        Err(match error {
            RecvTimeoutError::Timeout => Stop::failed(
                format!("the whole check to finish within {deadline:?}"),
                "it was still running",
            ),
            RecvTimeoutError::Disconnected => Stop::failed("the check to finish", "it panicked")
                .because("This is a fault in the check, not in the server."),
        })
    })
}

fn run_body(body: Body, session: &Session) -> Outcome {
    match body {
        Body::Starting(body) => body(session),
        Body::Running(body) => {
            let server = session.launch()?.start()?;
            body(&server)?;
            server.expect_no_crash()
        }
    }
}
