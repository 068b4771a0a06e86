//! Mistakes with stacks, the switch and the scheduler.

use std::thread;
use std::time::{Duration, Instant};

use five_servers_check::Outcome;
use five_servers_check::Service::{Echo, Http, Lines};
use five_servers_check::drive::Server;
use five_servers_check::drive::http::get;

use super::probes::{come_and_go, either, ending, line, milliseconds};
use super::{Demo, Findings, TOP};

const ONE_LOOP: &str = "--workers 0";

pub(super) const DEMOS: &[Demo] = &[
    Demo {
        story: "Eight clients are connected. The fourth sends brackets nested 70 deep, which takes\n\
                more than its 64 KiB of stack. Then each of the others sends \"[]\".",
        examine: &[
            r"exec 3<>/dev/tcp/127.0.0.1/$PORT 4<>/dev/tcp/127.0.0.1/$PORT 5<>/dev/tcp/127.0.0.1/$PORT
            ask-gdb -p $PID -ex continue -ex 'x/i $pc' -ex 'p/x $sp' -ex 'bt -frame-arguments presence -frame-info short-location 2' | grep -E '^(#|Program|=>|\$)' | sed -E 's/ <.*>//' & sleep 5
            printf '[%.0s' {1..70} >&4; echo >&4; head -n 1 <&4
            echo '[]' >&5; wait",
        ],
        ..Demo::new("stack-overflow", Lines, stack_overflow)
    },
    Demo {
        story: "A client connects to a program in which two coroutines then take turns.",
        examine: &[
            r"ask-gdb -p $PID -ex continue -ex 'x/i $pc' -ex 'p $sp' -ex 'p $_siginfo._sifields._sigfault.si_addr' | grep -E '^(Program|=>|\$)' | sed -E 's/ <.*>//' & sleep 5
            nc -z 127.0.0.1 $PORT 2>/dev/null; wait",
        ],
        ..Demo::new("misaligned-stack", Lines, take_turns)
    },
    Demo {
        story: "A client connects to an optimised program in which two coroutines then take turns.",
        examine: &[
            r"ask-gdb -p $PID -ex continue -ex 'x/i $pc' -ex 'info registers r12 r13 r14 r15' -ex 'p $sp' -ex 'bt -frame-arguments presence -frame-info short-location 4' | grep -E '^(Program|=>|r1|#|\$)' | sed -E 's/<.*>//' | cut -c 1-90 & sleep 5
            nc -z 127.0.0.1 $PORT 2>/dev/null; wait",
        ],
        ..Demo::new("unsaved-register", Lines, take_turns)
    },
    Demo {
        story: "The server is started, and nobody connects.",
        flags: ONE_LOOP,
        examine: &[TOP, "timeout --foreground 1 strace -q -p $PID 2>&1 | head -n 3"],
        ..Demo::new("idle-spin", Echo, |server, findings| findings.add_idle_cpu(server))
    },
    Demo {
        story: "3,000 clients come, have one answer each, and leave.",
        flags: ONE_LOOP,
        examine: &["ls /proc/$PID/fd | wc -l
            pmap $PID | awk '{ print $2, $3 }' | sort | uniq -c | sort -n | tail -n 3"],
        ..Demo::new("coroutine-leak", Echo, coroutine_leak)
    },
    Demo {
        story: "One client asks for /job?ms=1000. Meanwhile a second asks for /plaintext.",
        flags: ONE_LOOP,
        examine: &[r#"curl -s "127.0.0.1:$PORT/job?ms=8000" >/dev/null & sleep 0.3
            ask-gdb -p $PID -ex 'bt -frame-arguments presence -frame-info short-location' | grep -E '^#0|^#.* in step0' | sed -E 's/0x[0-9a-f]+ in //; s/<.*>//' | head -n 5"#],
        ..Demo::new("blocking-call", Http, |server, findings| {
            findings.add_wait_behind(server, "/job?ms=1000")
        })
    },
    Demo {
        story: "Two clients ask for a ticket at the same time. Printing one takes 100 ms.",
        examine: &[
            "ps -L -o comm,stat,wchan:20 -p $PID
            timeout 1 strace -q -p $PID; echo",
            "ask-gdb -p $PID -ex 'bt -frame-arguments presence -frame-info short-location' | grep '^#' | sed -E 's/0x[0-9a-f]+ in //' | cut -c 1-90 | head -n 7",
        ],
        ..Demo::new("lock-across-yield", Lines, lock_across_yield)
    },
    Demo {
        story: "A client asks for /sleep?ms=1000 just as its idle timer falls due. Stopping the\n\
                server for a moment ensures that it finds both in one turn.",
        flags: "--workers 0 --idle-timeout 4",
        examine: &[r"exec 3<>/dev/tcp/127.0.0.1/$PORT; sleep 0.1; kill -STOP $PID; sleep 1.1
            printf 'GET /sleep?ms=1000 HTTP/1.1\r\nHost: x\r\n\r\n' >&3
            timeout 0.8 strace -qr -s 20 -e trace=recvfrom,sendto -e signal=none -p $PID & sleep 0.3
            kill -CONT $PID; wait"],
        ..Demo::new("double-wake", Http, double_wake)
    },
    Demo {
        story: "A client says nothing until it has been prompted, and then sends a line.",
        examine: &[
            r"timeout 1.3 strace -q -e trace=recvfrom,sendto -e status=successful -p $PID & sleep 0.3
            (sleep 0.7; echo hello; sleep 0.5) | timeout 1.2 nc 127.0.0.1 $PORT >/dev/null; wait",
        ],
        ..Demo::new("swallowed-message", Lines, swallowed_message)
    },
    Demo {
        story: "Three clients ask for one printer. The second soon gives up, and the third will wait\n\
                for an hour.",
        examine: &[
            r#"ask() { echo "$1: $(echo "$2" | timeout 3 nc 127.0.0.1 $PORT || echo no answer)"; }
            ask first 9000 & sleep 0.1; ask second 50 & sleep 0.1; ask third 9000 & wait
            ask newcomer 50"#,
        ],
        ..Demo::new("stale-waiter", Lines, stale_waiter)
    },
];

fn stack_overflow(server: &Server, findings: &mut Findings) -> Outcome {
    let mut clients = server.crowd(8)?;
    server.settle()?;
    let mut culprit = clients.remove(3);
    culprit.send("[".repeat(70) + "\n")?;
    findings.mention("The fourth receives", either(&line(&culprit)?));
    let at_once = ending(server)?;
    findings.add("The server then", at_once.as_deref().unwrap_or("is running"), at_once.is_some());
    for client in clients.iter_mut().filter(|_| at_once.is_none()) {
        if client.send("[]\n").is_err() || line(client)?.is_err() {
            break;
        }
    }
    let later = ending(server)?.unwrap_or("is running".into());
    findings.mention("After the others, it", if at_once.is_some() { "has gone" } else { &later });
    let log = server.process.stderr.finish(Duration::from_millis(200));
    let said = log.split(';').next().filter(|said| !said.is_empty()).unwrap_or("nothing");
    findings.add("It has said", said.trim(), said.contains("overflowed its stack"));
    Ok(())
}

fn take_turns(server: &Server, findings: &mut Findings) -> Outcome {
    let sums = line(&server.connect()?)?;
    findings.add("It receives", either(&sums), sums.as_deref() == Ok("55 and 5500"));
    findings.add_fate(server)
}

fn coroutine_leak(server: &Server, findings: &mut Findings) -> Outcome {
    come_and_go(server, 10)?;
    let before = server.usage()?;
    come_and_go(server, 3000)?;
    findings.add_memory_growth(server, before)?;
    let mappings = server.mappings()?;
    findings.add("Mappings", mappings, mappings < 1000);
    Ok(())
}

fn lock_across_yield(server: &Server, findings: &mut Findings) -> Outcome {
    let clients = server.while_stopped(|| server.crowd(2))?;
    for (client, what) in clients.iter().zip(["The first receives", "The second receives"]) {
        let ticket = line(client)?;
        findings.add(what, either(&ticket), ticket.is_ok());
    }
    findings.hold(clients);
    Ok(())
}

fn swallowed_message(server: &Server, findings: &mut Findings) -> Outcome {
    let mut client = server.connect()?;
    findings.mention("It receives", either(&line(&client)?));
    // Any sooner, and the second reader could find it at its first try.
    server.settle()?;
    client.send("hello\n")?;
    let reply = line(&client)?;
    findings.add("And then", either(&reply), reply.as_deref() == Ok("Echo: hello"));
    Ok(())
}

fn stale_waiter(server: &Server, findings: &mut Findings) -> Outcome {
    let clients = server.while_stopped(|| {
        Ok([server.ask("9000\n")?, server.ask("50\n")?, server.ask("3600000\n")?])
    })?;
    findings.mention("The first receives", either(&line(&clients[0])?));
    findings.mention("The second receives", either(&line(&clients[1])?));
    let reply = line(&clients[2])?;
    findings.add("The third receives", either(&reply), reply.is_ok());
    Ok(())
}

fn double_wake(server: &Server, findings: &mut Findings) -> Outcome {
    let mut client = server.served_client()?;
    server.settle()?;
    let start = server.while_stopped(|| {
        // The idle clock is looked at after a quarter of the timeout.
        thread::sleep(Duration::from_millis(1100));
        client.send(get("/sleep?ms=1000")).map(|()| Instant::now())
    })?;
    client.expect_status(&[200])?;
    let slept = start.elapsed();
    findings.add("Its answer comes after", milliseconds(slept), slept >= Duration::from_secs(1));
    Ok(())
}
