//! Request heads, as people and tools really write them and as they must not.

use crate::Ability::CourseChoices;
use crate::drive::http::{HELLO, get, post, request};
use crate::drive::{Server, pattern};
use crate::{Check, Outcome};

pub(super) fn checks() -> Vec<Check> {
    vec![
        check!(Http, Services, header_names_and_tokens_may_have_any_case)
            .cause("Compare header names, and tokens such as chunked, without regard to case."),
        check!(Http, Services, header_values_may_be_padded_or_empty)
            .cause("Spaces and tabs around a value are optional, and are not part of it."),
        check!(Http, Limits, a_head_typed_into_nc_may_use_bare_lf)
            .cause("It looks only for CRLF CRLF. A terminal sends LF alone."),
        check!(Http, Services, a_blank_line_may_come_before_a_request)
            .cause("Some clients send an extra CRLF after a body. Skip it."),
        check!(Http, Services, a_target_may_be_a_whole_url)
            .cause("A server must accept the absolute form, which clients send to proxies."),
        check!(Http, Services, a_browser_may_send_long_cookies)
            .cause("The head must fit a small fixed buffer, or is decoded as UTF-8."),
        check!(Http, Limits, malformed_request_lines_are_refused)
            .cause("A request line is a method, a target and a version, one space apart."),
        check!(Http, Limits, malformed_headers_are_refused)
            .cause("A header is a name without spaces, a colon, and a value without controls."),
        check!(Http, Limits, http_1_1_needs_exactly_one_host)
            .cause("It does not count the Host headers."),
        check!(Http, Services, a_host_is_a_name_or_an_address_and_perhaps_a_port)
            .cause("It checks a host's characters and not their order. RFC 3986 has the grammar."),
        check!(Http, Services, an_https_target_is_refused_without_tls)
            .cause("The target's scheme is thrown away unread."),
        check!(Http, Services, an_unknown_method_gets_501)
            .needs(CourseChoices)
            .cause("405 is for a method that the server knows and the route does not allow."),
        check!(Http, Limits, other_protocols_are_turned_away)
            .cause("Bytes that cannot begin a request deserve 400, not a wait or a crash."),
        check!(Http, Limits, a_clients_text_never_becomes_a_header_or_markup)
            .with_site()
            .cause("It copies the decoded target into a header, or into an HTML page."),
    ]
}

fn header_names_and_tokens_may_have_any_case(server: &Server) -> Outcome {
    let mut client = server.ask("POST /echo HTTP/1.1\r\nHOST: a\r\ncontent-LENGTH: 2\r\n\r\nhi")?;
    client.expect_ok("hi")?;
    client.send("POST /echo HTTP/1.1\r\nhost: a\r\ntransfer-encoding: Chunked\r\n\r\n")?;
    client.send("2\r\nho\r\n0\r\n\r\n")?;
    client.expect_ok("ho").map(drop)
}

fn header_values_may_be_padded_or_empty(server: &Server) -> Outcome {
    let head = "POST /echo HTTP/1.1\r\nHost:a\r\nAccept:\r\nContent-Length: \t02 \t\r\n\r\n";
    server.ask(format!("{head}hi"))?.expect_ok("hi").map(drop)
}

fn a_head_typed_into_nc_may_use_bare_lf(server: &Server) -> Outcome {
    let mut client = server.connect()?;
    for line in ["GET /plaintext HTTP/1.1\n", "Host: localhost\n", "\n"] {
        server.settle()?;
        client.send(line)?;
    }
    client.expect_ok(HELLO)?;
    client.send("POST /echo HTTP/1.1\r\nHost: a\nContent-Length: 3\r\n\n\nhi")?;
    client.expect_ok("\nhi").map(drop)
}

fn a_blank_line_may_come_before_a_request(server: &Server) -> Outcome {
    let mut client = server.ask(format!("\r\n{}\r\n{}\r\n", post("hi"), get("/plaintext")))?;
    client.half_close();
    client.expect_ok("hi")?;
    client.expect_ok(HELLO)?;
    client.expect_end()
}

fn a_target_may_be_a_whole_url(server: &Server) -> Outcome {
    let urls =
        ["http://localhost/plaintext", "HTTP://localhost:80/plaintext?a=/b", "http://localhost"];
    urls.into_iter().try_for_each(|url| server.ask(get(url))?.expect_pong())
}

fn a_browser_may_send_long_cookies(server: &Server) -> Outcome {
    let cookies: Vec<_> = (0..5).map(|n| format!("c{n}={}", "v".repeat(4000))).collect();
    let headers = format!(
        "Connection: keep-alive\r\nsec-ch-ua: \"Not)A;Brand\";v=\"8\"\r\n\
         Accept: text/html,*/*;q=0.8\r\nAccept-Encoding: gzip, br\r\nCookie: {}\r\n",
        cookies.join("; ")
    );
    let mut client = server.ask(request("GET", "/plaintext", &headers))?;
    client.expect_pong()?;
    client.send(b"GET /plaintext HTTP/1.1\r\nHost: a\r\nCookie: latin1=caf\xe9\r\n\r\n")?;
    client.expect_pong()
}

fn malformed_request_lines_are_refused(server: &Server) -> Outcome {
    let lines = [
        "hello",
        "GET /plaintext",
        "GET HTTP/1.1",
        "GET plaintext HTTP/1.1",
        "GET /two words HTTP/1.1",
        "GET /plaintext HTTP/1.1 more",
        "GET /plaintext http/1.1",
        "GET /plain\0text HTTP/1.1",
        "G(T /plaintext HTTP/1.1",
    ];
    for line in lines {
        server.ask(format!("{line}\r\nHost: a\r\n\r\n"))?.expect_refusal(&[400])?;
    }
    server.ask("GET /plaintext HTTP/3.0\r\nHost: a\r\n\r\n")?.expect_refusal(&[400, 505])
}

fn malformed_headers_are_refused(server: &Server) -> Outcome {
    let headers = ["no colon", ": no name", "Two Words: x", "Name : x", "Name: a\0b", "Name: a\rb"];
    headers.into_iter().try_for_each(|header| {
        server.ask(request("GET", "/plaintext", &format!("{header}\r\n")))?.expect_refusal(&[400])
    })
}

fn http_1_1_needs_exactly_one_host(server: &Server) -> Outcome {
    ["", "Host: a\r\nHost: b\r\n", "Host: a\r\nhost: a\r\n"].into_iter().try_for_each(|hosts| {
        server.ask(format!("GET /plaintext HTTP/1.1\r\n{hosts}\r\n"))?.expect_refusal(&[400])
    })
}

fn a_host_is_a_name_or_an_address_and_perhaps_a_port(server: &Server) -> Outcome {
    let ask_for = |host| server.ask(format!("GET /plaintext HTTP/1.1\r\nHost: {host}\r\n\r\n"));
    for host in ["a", "a-b_c.example.:8080", "127.0.0.1:80", "[::1]", "[::1]:80", "caf%C3%a9", "a:"]
    {
        ask_for(host)?.expect_pong()?;
    }
    for host in ["a:b:[%", "a:b", "a:1:2", "::1", "[::1", "[::1]x", "[a]", "a%zz", "a b", "u@a"] {
        ask_for(host)?.expect_refusal(&[400])?;
    }
    for url in ["http:///plaintext", "http://:80/", "http://user@a/", "http://a:b/"] {
        server.ask(get(url))?.expect_refusal(&[400])?;
    }
    Ok(())
}

fn an_https_target_is_refused_without_tls(server: &Server) -> Outcome {
    server.ask(get("https://localhost/plaintext"))?.expect_status(&[400, 421]).map(drop)
}

fn an_unknown_method_gets_501(server: &Server) -> Outcome {
    let requests =
        [("BREW", "/plaintext"), ("get", "/plaintext"), ("BREW", "/missing"), ("CONNECT", "a:80")];
    for (method, target) in requests {
        server.ask(request(method, target, ""))?.expect_status(&[501])?;
    }
    Ok(())
}

fn other_protocols_are_turned_away(server: &Server) -> Outcome {
    let tls = [b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03", &pattern::bytes(500)[..]].concat();
    let openings = [&tls[..], b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"SSH-2.0-OpenSSH_9.2\r\n"];
    for opening in openings {
        // A server may wait for a blank line before it parses anything.
        server.ask([opening, b"\r\n\r\n"].concat())?.expect_refusal(&[400, 505])?;
    }
    Ok(())
}

fn a_clients_text_never_becomes_a_header_or_markup(server: &Server) -> Outcome {
    let targets = [
        "/%0d%0aPlanted:%20yes",
        "/guide?%0d%0aPlanted:%20yes",
        "/%3Cplanted%3E",
        "/<planted>",
        "/sleep?ms=<planted>",
    ];
    for target in targets {
        let mut client = server.ask(get(target))?;
        let reply = client.reply()?;
        if reply.header("planted").is_some() {
            return Err(client.wrong("no header named Planted", &reply));
        }
        if String::from_utf8_lossy(&reply.body).contains("<planted>") {
            client.expect_header(&reply, "Content-Type", "text/plain")?;
        }
    }
    Ok(())
}
