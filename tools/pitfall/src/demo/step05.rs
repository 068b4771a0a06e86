//! Mistakes that optimisations invite.

use std::thread;
use std::time::{Duration, Instant};

use five_servers_check::Outcome;
use five_servers_check::Service::{Echo, Http, Lines};
use five_servers_check::drive::http::request;
use five_servers_check::drive::{Client, Flood, KIB, Server};
use five_servers_harness::machine::{io_uring_obstacle, setting, version_of};
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::signal::Signal;

use super::probes::{Ending, STUCK, milliseconds, receive, receive_all};
use super::{Demo, Findings};

const EDGE: &str = "--io edge --workers 0 --idle-timeout 3600";

pub(super) const DEMOS: &[Demo] = &[
    Demo {
        story: "A client sends 32 KiB in one write to the echo service, and waits for it.",
        flags: EDGE,
        examine: &[
            "ss -tn sport = :$PORT",
            "timeout --foreground 1 strace -q -s 0 -e trace=epoll_wait,epoll_pwait,recvfrom,sendto -p $PID 2>&1 | tail -n 4 & sleep 0.3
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
        story: "Two clients join the chat. One says a line. Later, the other says one too.",
        flags: EDGE,
        adjust: |launch| launch.flag("--service", "chat"),
        examine: &["exec 3<>/dev/tcp/127.0.0.1/$PORT 4<>/dev/tcp/127.0.0.1/$PORT; sleep 0.2
            timeout 1 strace -qz -e verbose=none -e trace=recvfrom,sendto,read,write -p $PID & sleep 0.3
            echo hello >&3; wait"],
        ..Demo::new("parked-wakeup", Lines, parked_wakeup)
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
    Demo {
        story: "8,000 clients each have one answer, and stay. Then the server is told to stop.",
        flags: "--io uring --workers 0 --idle-timeout 3600",
        obstacle: no_crowd_on_io_uring,
        examine: &[r"ulimit -n 9000; for _ in {1..8000}; do exec {client}<>/dev/tcp/127.0.0.1/$PORT; done
            samples=$(mktemp); perf record -q -e cpu-clock -o $samples -p $PID & sleep 1
            kill $PID; wait
            perf report -q -i $samples --stdio --sort symbol | head -n 4 | cut -c -50; rm -f $samples{,.old}"],
        ..Demo::new("quadratic-close", Http, quadratic_close)
    },
    Demo {
        story: "A pool of 16 connections sends a burst of requests. When those are answered, it sends\n\
                one more, and then another. This is done 101 times, and the medians are shown.",
        flags: "--io uring --workers 0",
        obstacle: no_batch_wait,
        examine: &["timeout 2 ab -q -k -c 16 -t 2 -n 1000000 http://127.0.0.1:$PORT/plaintext >/dev/null & sleep 0.5
            timeout --foreground 0.5 strace -q -T -e trace=io_uring_enter -e raw=io_uring_enter -p $PID 2>&1 | sed -n 21,25p; wait"],
        ..Demo::new("costly-saving", Http, costly_saving)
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

fn parked_wakeup(server: &Server, findings: &mut Findings) -> Outcome {
    let (mut speaker, mut listener) = (server.connect()?, server.connect()?);
    server.settle()?;
    speaker.send("hello\n")?;
    let hears = listener.hears_within(STUCK)?;
    listener.send("anyone there?\n")?;
    listener.expect("hello\n")?;
    findings.add(
        "It hears the first line",
        if hears { "at once" } else { "when it speaks" },
        hears,
    );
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

fn no_crowd_on_io_uring() -> Option<&'static str> {
    if getrlimit(Resource::RLIMIT_NOFILE).is_ok_and(|(_, hard)| hard < 9000) {
        return Some("`ulimit -Hn` allows fewer than 9,000 descriptors");
    }
    io_uring_obstacle().map(|_| "the kernel refuses io_uring")
}

fn quadratic_close(server: &Server, findings: &mut Findings) -> Outcome {
    let (mut crowd, start) = (Vec::new(), server.cpu_time()?);
    for _ in 0..16 {
        crowd.extend(server.served_crowd(500)?);
    }
    let keeps_it_running = server.occupy("GET /")?;
    let served = server.cpu_time()?;
    server.signal(Signal::SIGTERM)?;
    crowd.iter_mut().try_for_each(Client::expect_end)?;
    let (serving, closing) = (served - start, server.cpu_time()? - served);
    findings.mention("CPU to accept and answer them", milliseconds(serving));
    findings.add("CPU to close them", milliseconds(closing), closing < serving * 2);
    crowd.into_iter().chain([keeps_it_running]).for_each(Client::reset);
    server.expect_exit(0)
}

fn no_batch_wait() -> Option<&'static str> {
    if version_of(&setting("kernel/osrelease"))[..] < [6, 12][..] {
        return Some("this kernel is older than 6.12, and cannot wait for a batch");
    }
    io_uring_obstacle().map(|_| "the kernel refuses io_uring")
}

fn costly_saving(server: &Server, findings: &mut Findings) -> Outcome {
    let (mut pool, mut busy) = (server.served_crowd(16)?, server.served_client()?);
    let mut waits = [Vec::new(), Vec::new()];
    for _ in 0..101 {
        // While the server computes, the burst gathers, and so it is read as one batch.
        busy.send(request("GET", "/spin?us=1000", ""))?;
        thread::sleep(Duration::from_micros(200));
        pool.iter_mut().try_for_each(Client::send_ping)?;
        busy.expect_status(&[200])?;
        pool.iter_mut().try_for_each(Client::expect_pong)?;
        for waits in &mut waits {
            let start = Instant::now();
            pool[0].ping()?;
            waits.push(start.elapsed().as_micros());
        }
    }
    let [first, second] = waits.map(|mut waits| *waits.select_nth_unstable(50).1);
    findings.add("The request after the burst takes", format!("{first} µs"), first < second + 100);
    findings.mention("and the one after that", format!("{second} µs"));
    Ok(())
}
