//! The handler that the five servers use.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{hint, io, thread};

use super::files::{Caller, Files};
use super::head::parse_digits;
use super::refusal::Refusal;
use super::{Handler, Request, Response};
use crate::{Job, memory};

const MOST_MILLISECONDS: u64 = 10_000;
const MOST_MICROSECONDS: u64 = 1_000;

/// `/plaintext`, `/echo`, `/sleep`, `/spin`, `/job`, `/stats`, and perhaps a folder of files.
#[derive(Debug, Default)]
pub struct Routes {
    files: Option<Files>,
}

impl Routes {
    /// The routes, and for any other path the file under `root`.
    pub fn with_files(root: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self { files: Some(Files::open(root.as_ref())?) })
    }

    #[inline]
    fn route(&self, request: &Request, caller: Caller) -> Result<Response, Job> {
        Ok(match (request.path(), &self.files) {
            _ if !is_known(request.method()) => Response::error(501, "no such method"),
            ("/plaintext", _) | ("/", None) => get(request, || Response::text("Hello, World!")),
            ("/echo", _) => echo(request),
            ("/sleep", _) => get(request, || with_number(request, "ms", MOST_MILLISECONDS, sleep)),
            ("/spin", _) => get(request, || with_number(request, "us", MOST_MICROSECONDS, spin)),
            ("/job", _) => get(request, || with_number(request, "ms", MOST_MILLISECONDS, job)),
            ("/stats", _) => get(request, || stats(request)),
            (_, Some(files)) if is_get_or_head(request) => {
                apply_conditions(request, files.serve(request, caller)?)
            }
            (_, Some(_)) => needs_get_or_head(),
            (_, None) => Response::error(404, "no such route; to serve files, give --root"),
        })
    }
}

impl Handler for Routes {
    fn handle(&self, request: &Request) -> Response {
        self.route(request, Caller::Anyone).expect("only the server is given a job")
    }

    fn try_handle(&self, request: &Request) -> Result<Response, Job> {
        self.route(request, Caller::Server)
    }
}

fn is_known(method: &str) -> bool {
    matches!(method, "GET" | "HEAD" | "POST" | "PUT" | "PATCH" | "DELETE" | "OPTIONS" | "TRACE")
}

fn get(request: &Request, route: impl FnOnce() -> Response) -> Response {
    if is_get_or_head(request) { apply_conditions(request, route()) } else { needs_get_or_head() }
}

fn is_get_or_head(request: &Request) -> bool {
    matches!(request.method(), "GET" | "HEAD")
}

fn needs_get_or_head() -> Response {
    Response::error(405, "this path takes GET or HEAD").with_header("Allow", "GET, HEAD")
}

/// RFC 9110, section 13. We give out no entity tags, so `*` is the only one that matches. Nor do we
/// give out dates of modification, so the conditions on those do not apply.
fn apply_conditions(request: &Request, response: Response) -> Response {
    if response.status != 200 {
        response
    } else if request.header("if-match").is_some_and(|tags| tags != b"*") {
        Response::error(412, "nothing here has an entity tag")
    } else if request.header("if-none-match").is_some_and(|tags| tags == b"*") {
        Response::text("").with_status(304)
    } else {
        response
    }
}

fn with_number(request: &Request, name: &str, most: u64, route: fn(u64) -> Response) -> Response {
    match request.parameter(name).and_then(|value| parse_digits(value.as_bytes(), 10)) {
        Some(number) if number as u64 <= most => route(number as u64),
        _ => Response::error(400, format_args!("give ?{name}= a whole number from 0 to {most}")),
    }
}

fn echo(request: &Request) -> Response {
    if request.method() != "POST" {
        return Response::error(405, "this path takes POST").with_header("Allow", "POST");
    }
    // `to_vec` would abort the process if there were no memory for the copy.
    let mut copy = Vec::new();
    if memory::try_reserve(&mut copy, request.body().len()).is_err() {
        return Refusal::NO_MEMORY.into();
    }
    copy.extend_from_slice(request.body());
    Response::bytes("application/octet-stream", copy)
}

fn sleep(ms: u64) -> Response {
    Response::after(Duration::from_millis(ms), Response::text(format!("slept for {ms} ms\n")))
}

fn spin(us: u64) -> Response {
    let done = Instant::now() + Duration::from_micros(us);
    while Instant::now() < done {
        hint::spin_loop();
    }
    Response::text(format!("computed for {us} us\n"))
}

fn job(ms: u64) -> Response {
    Response::from_job(move || {
        thread::sleep(Duration::from_millis(ms));
        Response::text(format!("blocked for {ms} ms\n"))
    })
}

fn stats(request: &Request) -> Response {
    let server = request.server().cloned().unwrap_or_default();
    let counts = server.connections_by_worker();
    let workers: Vec<_> = counts.iter().map(|n| format!(r#"{{"connections":{n}}}"#)).collect();
    let json = format!(
        "{{\"connections\":{},\"accepted\":{},\"workers\":[{}]}}\n",
        counts.iter().sum::<usize>(),
        server.accepted(),
        workers.join(",")
    );
    Response::bytes("application/json", json.into_bytes())
}
