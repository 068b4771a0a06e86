//! Mistakes that optimisations invite.

use std::time::{Duration, Instant};

use five_servers_check::Outcome;
use five_servers_check::Service::{Echo, Http, Lines};
use five_servers_check::drive::http::request;
use five_servers_check::drive::{Flood, KIB, Server};
use five_servers_harness::machine::{setting, version_of};

use super::probes::{Ending, STUCK, milliseconds, receive, receive_all};
use super::{Demo, Findings};

const EDGE: &str = "--io edge --workers 0 --idle-timeout 3600";

pub(super) const DEMOS: &[Demo] = &[
    Demo {
        story: "A client sends 32 KiB in one write to the echo service, and waits for it.",
        flags: EDGE,
        examine: &[
            "ss -tn sport = :$PORT",
            "timeout 1 strace -q -s 0 -e trace=epoll_wait,epoll_pwait,recvfrom,sendto -p $PID 2>&1 | tail -n 4 & sleep 0.3
            exec 3<>/dev/tcp/127.0.0.1/$PORT; dd if=/dev/zero bs=32K count=1 status=none >&3; wait",
        ],
        ..Demo::new("edge-stall", Echo, edge_stall)
    },
    Demo {
        story: "A client sends \"hello\" and ends its output. Stopping the server for a moment\n\
                ensures that it learns of both from one event.",
        flags: EDGE,
        examine: &["ss -tn sport = :$PORT or dport = :$PORT"],
        ..Demo::new("lost-eof", Echo, lost_eof)
    },
    Demo {
        story: "One client sends requests of 2 KiB for /spin?us=200, as fast as it can. A second asks\n\
                for /plaintext, ten times. With --skip-reads off, the server reads until EAGAIN.",
        flags: "--io edge --workers 0 --skip-reads off",
        examine: &[r#"request=$(printf 'GET /spin?us=200 HTTP/1.1\nHost: x\nCookie: %02000d' 0)
            yes "$request"$'\n' | timeout 2 nc 127.0.0.1 $PORT >/dev/null & sleep 0.5
            timeout 1 strace -qc -S calls -U calls,name -p $PID"#],
        ..Demo::new("starved-neighbour", Http, starved_neighbour)
    },
    Demo {
        story: "A program is asked to start 40,000 coroutines that wait.",
        obstacle: no_light_guards,
        examine: &[
            "wc -l </proc/$PID/maps; cat /proc/sys/vm/max_map_count
            grep VmRSS /proc/$PID/status",
            "pmap $PID | sed -n 1000,1003p",
        ],
        ..Demo::new("mapping-limit", Lines, mapping_limit)
    },
];

fn edge_stall(server: &Server, findings: &mut Findings) -> Outcome {
    let mut client = server.served_client()?;
    server.while_stopped(|| client.send_pattern(0..32 * KIB))?;
    let received = receive(&client, |bytes| bytes.len() == 32 * KIB)?;
    let is_whole = received.ending == Ending::Enough;
    findings.add("It receives", format!("{} bytes", received.bytes.len()), is_whole);
    findings.mention("and then", received.ending);
    findings.hold([client]);
    Ok(())
}

fn lost_eof(server: &Server, findings: &mut Findings) -> Outcome {
    let mut client = server.served_client()?;
    server.while_stopped(|| client.send("hello").map(|()| client.half_close()))?;
    let received = receive_all(&client)?;
    findings.mention("It receives", format!("{:?}", received.text()));
    findings.add("and then", received.ending, received.ending == Ending::EndOfFile);
    findings.hold([client]);
    Ok(())
}

fn starved_neighbour(server: &Server, findings: &mut Findings) -> Outcome {
    let (mut neighbour, mut longest) = (server.served_client()?, Duration::ZERO);
    let costly = request("GET", "/spin?us=200", &format!("Cookie: {}\r\n", "x".repeat(2 * KIB)));
    Flood::during(server, costly.as_bytes(), |_| {
        for _ in 0..10 {
            let start = Instant::now();
            neighbour.send_ping()?;
            let is_answered = neighbour.hears_within(STUCK)?;
            longest = longest.max(start.elapsed());
            if !is_answered {
                break;
            }
            neighbour.expect_pong()?;
        }
        Ok(())
    })?;
    let wait = if longest < STUCK { milliseconds(longest) } else { format!("over {STUCK:?}") };
    findings.add("Its longest wait", wait, longest < STUCK / 2);
    Ok(())
}

fn no_light_guards() -> Option<&'static str> {
    let is_old = version_of(&setting("kernel/osrelease"))[..] < [6, 13][..];
    is_old.then_some("this kernel is older than 6.13, so the real server has the limit too")
}

fn mapping_limit(server: &Server, findings: &mut Findings) -> Outcome {
    let mut client = server.ask("40000\n")?;
    client.half_close();
    let answer = String::from_utf8_lossy(&client.read_until_closed()?).trim().to_owned();
    findings.add("It answers", &answer, answer == "started 40000");
    let mappings = server.mappings()?;
    findings.add("Mappings", mappings, mappings < 1000);
    Ok(())
}
