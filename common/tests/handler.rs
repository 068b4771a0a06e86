//! What a handler of your own is given, and what becomes of its response.

mod support;

use std::time::Duration;

use five_servers_common::http::{self, Handler, Request, Response};

fn ask(handler: impl Handler, request: &str) -> String {
    String::from_utf8(support::converse(http::factory(handler).make(), [request.as_bytes()]))
        .unwrap()
}

fn reply_of(respond: fn() -> Response) -> String {
    ask(move |_: &Request| respond(), "GET / HTTP/1.1\r\nHost: h\r\n\r\n")
}

#[test]
fn a_handler_sees_the_parts_of_the_request() {
    let handler = |request: &Request| {
        assert_eq!((request.method(), request.path()), ("PUT", "/a%20b"));
        assert_eq!(request.parameter("full name").as_deref(), Some("Ada L+é"));
        assert_eq!(request.parameter("flag").as_deref(), Some(""));
        assert_eq!(request.parameter("absent"), None);
        assert_eq!(request.header("x-TOKEN"), Some(&b"secret"[..]));
        Response::bytes("image/png", request.body().to_vec()).with_status(201).with_header("A", "b")
    };
    let request = "PUT http://h/a%20b?flag&full+name=Ada+L%2B%C3%A9 HTTP/1.1\r\n\
                   Host: h\r\nX-Token:  secret \r\nContent-Length: 2\r\n\r\nhi";
    assert_eq!(
        ask(handler, request),
        "HTTP/1.1 201 Created\r\nDate: -----------------------------\r\n\
         Content-Type: image/png\r\nContent-Length: 2\r\nA: b\r\n\r\nhi"
    );
}

#[test]
fn text_cannot_become_a_header() {
    let mistakes: [fn() -> Response; 6] = [
        || Response::text("").with_header("A", "b\r\nForged: yes"),
        || Response::text("").with_header("Forged: yes\r\nA", "b"),
        || Response::bytes("text/html\nForged: yes", Vec::new()),
        || Response::text("").with_header("content-LENGTH", "0"),
        || Response::text("").with_status(99),
        || Response::text("").with_header("A", "\nForged: yes").with_status(200),
    ];
    for mistake in mistakes {
        let reply = reply_of(mistake);
        assert!(reply.starts_with("HTTP/1.1 500 ") && !reply.contains("Forged"), "{reply}");
    }
}

#[test]
fn a_status_and_headers_reach_a_response_that_comes_later() {
    let reply = reply_of(|| {
        let job = Response::from_job(|| Response::text("late"));
        Response::after(Duration::ZERO, job).with_status(404).with_header("A", "b")
    });
    assert!(
        reply.starts_with("HTTP/1.1 404 ") && reply.ends_with("\r\nA: b\r\n\r\nlate"),
        "{reply}"
    );
}

#[test]
fn a_status_that_has_no_body_is_sent_without_one() {
    let reply = reply_of(|| Response::text("stray").with_status(204));
    assert_eq!(reply, "HTTP/1.1 204 No Content\r\nDate: -----------------------------\r\n\r\n");
}

#[test]
fn status_205_has_a_length_and_no_body() {
    let reply = reply_of(|| Response::text("stray").with_status(205));
    assert!(reply.starts_with("HTTP/1.1 205 Reset Content\r\n"), "{reply}");
    assert!(reply.ends_with("\r\nContent-Length: 0\r\n\r\n"), "{reply}");
}

#[test]
fn a_status_has_its_reason_if_there_is_one() {
    let statuses = [(502, "Bad Gateway"), (429, "Too Many Requests"), (599, "")];
    for (status, reason) in statuses {
        let handler = move |_: &Request| Response::error(status, "");
        let reply = ask(handler, "GET / HTTP/1.1\r\nHost: h\r\n\r\n");
        assert!(reply.starts_with(&format!("HTTP/1.1 {status} {reason}\r\n")), "{reply}");
    }
}

#[test]
fn the_host_in_a_target_overrules_the_header() {
    let handler =
        |request: &Request| Response::bytes("a/b", request.header("host").unwrap().to_vec());
    let reply = ask(handler, "GET http://target:81/ HTTP/1.1\r\nHost: header\r\n\r\n");
    assert!(reply.ends_with("\r\n\r\ntarget:81"), "{reply}");
}

#[test]
fn a_handler_may_have_methods_of_its_own() {
    let handler = |request: &Request| Response::text(request.method().to_owned());
    assert!(ask(handler, "PROPFIND / HTTP/1.1\r\nHost: h\r\n\r\n").ends_with("\r\n\r\nPROPFIND"));
}

#[test]
fn a_job_that_panics_is_a_500() {
    assert!(reply_of(|| Response::from_job(|| panic!("on purpose"))).starts_with("HTTP/1.1 500 "));
}
