//! `BLPOP` and `BRPOP`.

use std::thread;
use std::time::Instant;

use five_servers_harness::{hang_up, reset, wait_until};

use crate::support::{A_WHILE, Client, on_every_step, on_redis_and_every_step, start};

#[test]
fn waiters_are_served_in_order_and_before_any_newcomer() {
    on_redis_and_every_step(|address| {
        let mut pusher = Client::new(address);
        let commands = ["BLPOP jobs 0", "BRPOP other jobs jobs 0", "BLPOP jobs 0", "BLPOP jobs 0"];
        let mut waiters = commands.map(|command| pusher.block_another(command));
        pusher.write("RPUSH jobs a b c\r\nLPOP jobs\r\nRPUSH other x\r\n");
        assert_eq!([(); 3].map(|()| pusher.reply()), [":3", "$-1", ":1"]);
        for (waiter, item) in waiters.iter_mut().zip(["a", "c", "b"]) {
            assert_eq!(waiter.reply(), format!("*2 $4 jobs $1 {item}"));
        }
        pusher.expect("LLEN other", ":1");
        pusher.expect("RPUSH jobs d e", ":2");
        assert_eq!(waiters[3].reply(), "*2 $4 jobs $1 d");
        pusher.expect("LRANGE jobs 0 -1", "*1 $1 e");
    });
}

#[test]
fn a_timeout_is_never_early_takes_nothing_and_holds_back_later_commands() {
    on_redis_and_every_step(|address| {
        let (mut client, start) = (Client::new(address), Instant::now());
        client.write("PING\r\nBLPOP jobs 0.3\r\nRPUSH jobs a\r\nLLEN jobs\r\n");
        assert_eq!([(); 2].map(|()| client.reply()), ["+PONG", "*-1"]);
        // Redis counts in whole milliseconds.
        assert!(start.elapsed().as_millis() >= 299);
        assert_eq!([(); 2].map(|()| client.reply()), [":1", ":1"]);
    });
}

#[test]
fn a_waiter_outlasts_a_flush_and_a_string_under_its_key() {
    on_redis_and_every_step(|address| {
        let mut pusher = Client::new(address);
        let mut waiter = pusher.block_another("BLPOP jobs 0");
        pusher.expect("SET jobs text", "+OK");
        pusher.expect("FLUSHALL", "+OK");
        pusher.expect("LPUSH jobs a", ":1");
        assert_eq!(waiter.reply(), "*2 $4 jobs $1 a");
        pusher.expect("EXISTS jobs", ":0");
    });
}

#[test]
fn a_waiter_that_has_left_is_forgotten() {
    on_redis_and_every_step(|address| {
        let mut pusher = Client::new(address);
        let [closes, resets, mut stays] = [(); 3].map(|()| pusher.block_another("BLPOP jobs 0"));
        drop(closes);
        reset(resets.socket.try_clone().unwrap());
        drop(resets);
        wait_until("two have left", || pusher.info("blocked_clients") == 1);
        pusher.expect("RPUSH jobs a b", ":2");
        assert_eq!(stays.reply(), "*2 $4 jobs $1 a");
        pusher.expect("LRANGE jobs 0 -1", "*1 $1 b");
    });
}

/// The push is the first thing that the server sees, and the close is behind more input.
#[test]
fn a_waiter_that_has_left_unnoticed_takes_nothing() {
    on_every_step("", |store| {
        let mut pusher = Client::new(store.address());
        for round in 0..20 {
            let mut leaver = pusher.block_another("BLPOP jobs 0");
            let mut next = pusher.block_another("BLPOP jobs 0");
            store.while_stopped(|| {
                pusher.send("RPUSH jobs a");
                leaver.write("PING\r\n".repeat(round * 100));
                hang_up(leaver.socket);
            });
            assert_eq!(pusher.reply(), ":1");
            assert_eq!(next.reply(), "*2 $4 jobs $1 a");
        }
    });
}

#[test]
fn an_item_is_not_put_back_after_a_flush() {
    let store = start("--step 2");
    let mut pusher = Client::new(store.address());
    let mut leaver = pusher.block_another("BLPOP jobs 0");
    store.while_stopped(|| {
        pusher.write("RPUSH jobs a\nFLUSHALL\n");
        leaver.send("PING");
        hang_up(leaver.socket);
    });
    assert_eq!([pusher.reply(), pusher.reply()], [":1", "+OK"]);
    wait_until("it has left", || pusher.info("connected_clients") == 1);
    pusher.expect("EXISTS jobs", ":0");
}

#[test]
fn a_waiter_that_floods_us_is_still_seen_to_leave() {
    on_every_step("--max-buffered 8M", |store| {
        let mut pusher = Client::new(store.address());
        let mut flooder = pusher.block_another("BLPOP jobs 0");
        flooder.write("PING\n".repeat(1_000_000));
        drop(flooder);
        wait_until("it has left", || pusher.info("blocked_clients") == 0);
    });
}

#[test]
fn waiters_and_subscribers_are_not_idle_until_they_stop_waiting() {
    on_every_step("--idle-timeout 2", |store| {
        let mut first = Client::new(store.address());
        let mut waiter = first.block_another("BLPOP jobs 0");
        let mut subscriber = Client::new(store.address());
        subscriber.ask("SUBSCRIBE news");
        first.expect("PING", "+PONG");
        assert_eq!(first.rest(), "");
        thread::sleep(3 * A_WHILE);

        let mut second = Client::new(store.address());
        second.expect("PUBLISH news x", ":1");
        second.expect("RPUSH jobs a", ":1");
        assert_eq!(waiter.reply(), "*2 $4 jobs $1 a");
        assert_eq!(subscriber.reply(), "*3 $7 message $4 news $1 x");
        subscriber.ask("UNSUBSCRIBE");
        assert_eq!([waiter.rest(), subscriber.rest()], ["", ""]);
    });
}

#[test]
fn a_shutdown_tells_waiters_and_does_not_wait_for_them() {
    on_every_step("--grace 600", |store| {
        let mut subscriber = Client::new(store.address());
        let waiter = subscriber.block_another("BLPOP jobs 0");
        subscriber.ask("SUBSCRIBE news");
        store.terminate(|| {
            assert_eq!(waiter.rest(), "-UNBLOCKED the server is stopping\r\n");
            assert_eq!(subscriber.rest(), "");
        });
    });
}

/// Redis 7.0 overflows here, and calls the timeout negative.
#[test]
fn an_endless_timeout_is_out_of_range() {
    let store = start("");
    for seconds in ["1e100", "inf", "9223372036854775"] {
        let command = format!("BLPOP jobs {seconds}");
        Client::new(store.address()).expect(&command, "-ERR timeout is out of range");
    }
}
