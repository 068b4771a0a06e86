//! For each check, a mistake that it must notice.

/// The first is planted in the production program's settings, and the rest by the relay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    /// The first text is replaced by the second.
    Setting(&'static str, &'static str),
    /// The same, in what clients send.
    Asks(&'static str, &'static str),
    /// The same, for whole commands in RESP.
    Runs(&'static str, &'static str),
    /// The same, in what clients are sent.
    Says(&'static str, &'static str),
    /// Of the replies that begin so, only one is passed on.
    SaysOnlyOnce(&'static str),
    /// The server is sent this when a client's input ends.
    AsksAtTheEnd(&'static str),
    /// The client is sent this when the server closes.
    SaysAtTheEnd(&'static str),
    /// What follows this in a read is lost.
    KeepsOnlyUpTo(&'static str),
    /// A read that does not end a line is lost.
    DropsFragments,
    /// It reads whatever comes, however little it can write.
    Hoards,
    /// Each connection is cut after a second.
    OneDeadline,
    /// When a client has gone, what comes for it is read and thrown away.
    OutlivesItsClient,
    OneClientAtATime,
    Spins,
    Nothing,
}

#[rustfmt::skip]
pub(crate) fn caught_by(check: &str) -> Fault {
    use Fault::*;
    match check {
        // The proxy.
        "the_method_and_the_target_are_passed_on" => Setting("http://back_ends;", "http://back_ends/;"),
        "the_headers_are_passed_on" => Setting("Host $http_host", "Host $proxy_host"),
        "the_clients_address_is_added" => Setting("$proxy_add_x_forwarded_for", "$remote_addr"),
        "the_response_is_passed_back" => Says("Set-Cookie: a=1\r\n", ""),
        "a_body_keeps_its_length" => KeepsOnlyUpTo("\r\n\r\n"),
        "a_message_may_come_in_pieces" => DropsFragments,
        "a_malformed_request_goes_no_further" => Asks("Content-Length: 5\r\n", ""),
        "a_clients_connection_is_kept" => Setting("client_max_body_size 0;", "keepalive_requests 1;"),
        "pipelined_requests_are_answered_in_order" => KeepsOnlyUpTo("\r\n\r\n"),
        "a_response_may_be_chunked" => Says("Transfer-Encoding: chunked\r\n", ""),
        "a_request_may_be_chunked" => Asks("Transfer-Encoding: chunked\r\n", ""),
        "a_response_may_end_with_a_close" => Says("Transfer-Encoding: chunked", "Content-Length: 0"),
        "some_responses_have_no_body" => Asks("HEAD ", "GET "),
        "headers_about_the_connection_stop_at_the_proxy" => Setting("Connection \"\"", "Connection $http_connection"),
        "the_back_ends_take_turns" => Setting("keepalive 32;", "ip_hash; keepalive 32;"),
        "connections_to_a_back_end_are_reused" => Setting("keepalive 32;", ""),
        "a_back_end_may_ask_for_a_close" => Says("Connection: keep-alive", "Connection: close"),
        "an_idle_connection_that_was_closed_is_not_used" => Setting("proxy_buffering off;", "if ($request_method = POST) { return 502; }"),
        "requests_do_not_wait_for_each_other" => OneClientAtATime,
        "a_response_is_passed_on_as_it_comes" => Setting("proxy_buffering off", "proxy_buffering on"),
        "a_request_is_passed_on_as_it_comes" => Setting("request_buffering off", "request_buffering on"),
        "a_slow_client_slows_the_back_end" => Hoards,
        "a_slow_back_end_slows_the_client" => Hoards,
        "a_client_that_leaves_frees_its_back_end" => OutlivesItsClient,
        "a_back_end_that_refuses_is_passed_over" => Setting("next_upstream error", "next_upstream off"),
        "with_no_back_end_the_answer_is_502" => Setting("max_fails=0", "max_fails=1 fail_timeout=60s"),
        "a_post_is_never_sent_twice" => Setting("off;\n            proxy_next_upstream error", "on; proxy_next_upstream error non_idempotent"),
        "a_broken_response_does_not_look_whole" => SaysAtTheEnd("0\r\n\r\n"),
        "a_silent_back_end_gets_a_504" => Setting("next_upstream error", "next_upstream error timeout"),
        "a_slow_response_is_not_cut_off" => OneDeadline,
        "a_silent_client_is_closed" => Setting("client_header_timeout 1s;", ""),

        // The cache.
        "a_value_that_is_set_can_be_got" => Says("blue\r\n", "blue"),
        "a_get_of_several_keys_skips_the_missing" => Asks("get b nothing a", "get b"),
        "a_set_replaces_the_value_and_the_flags" => Asks("4294967295", "65535"),
        "a_value_may_hold_any_bytes" => Asks("\0", " "),
        "a_delete_says_whether_there_was_a_value" => Says("NOT_FOUND", "DELETED"),
        "clients_share_one_table" => AsksAtTheEnd("flush_all\r\n"),
        "a_command_may_come_in_pieces" => DropsFragments,
        "commands_may_be_pipelined" => KeepsOnlyUpTo("get k\r\n"),
        "noreply_silences_a_command" => Asks(" noreply", ""),
        "an_unknown_command_is_an_error" => Asks("fetch k", "fetch k\r\nquit"),
        "a_key_has_at_most_250_bytes" => Says("CLIENT_ERROR bad command line format", "END"),
        "a_value_of_the_wrong_length_is_not_stored" => Asks("long\r\n", "lo\r\n"),
        "a_value_that_is_too_large_is_skipped" => Asks("set huge 0 0 2097150", "set huge 0 0 1100000"),
        "half_a_value_is_not_stored" => AsksAtTheEnd("\0\0\0\0\0\0\r\n"),
        "quit_closes_after_the_earlier_replies" => Asks("get k\r\nquit", "quit"),
        "add_and_replace_look_first" => Asks("add ", "set "),
        "append_and_prepend_extend_a_value" => Says("VALUE k 5", "VALUE k 9"),
        "cas_stores_only_over_the_version_that_was_read" => Says("EXISTS", "STORED"),
        "a_version_is_never_used_again" => Setting("-U 0", "-U 0 --disable-cas"),
        "incr_and_decr_answer_with_the_new_number" => Asks("decr", "incr"),
        "a_counter_wraps_upwards_and_stops_at_zero" => Asks("decr k 5", "incr k 18446744073709551611"),
        "only_numbers_are_counted" => Asks("incr number one", "incr number 0"),
        "no_increment_is_lost" => Says("1234\r\n", "1233\r\n"),
        "an_item_expires_after_its_seconds" => Asks("brief 0 2 ", "brief 0 0 "),
        "a_large_expiry_is_a_date" => Says("VALUE future", "VALUE past 0 1\r\na\r\nVALUE future"),
        "an_expired_item_is_absent_to_every_command" => Asks("-1 1\r\n1\r\nincr", "0 1\r\n1\r\nincr"),
        "touch_and_set_replace_the_expiry" => Asks("touch kept 0", "touch kept 2"),
        "flush_all_forgets_everything" => Asks("flush_all", "flush_all 100"),
        "memory_stays_within_the_limit" => Setting("-m 16", "-m 1024"),
        "the_oldest_items_make_room" => Setting("-m 16", "-m 6"),
        "an_item_that_is_read_is_kept" => Setting("-U 0", "-U 0 -o no_lru_maintainer"),
        "a_crowd_is_served_and_costs_nothing_while_idle" => Spins,
        "a_client_that_does_not_read_harms_nobody" => Hoards,

        // Transactions and streams.
        "exec_runs_what_was_queued" => Says("*0\r\n", "*-1\r\n"),
        "nothing_happens_before_exec" => OneClientAtATime,
        "discard_drops_the_queue" => Says("*0\r\n", "*1\r\n+OK\r\n"),
        "misplaced_commands_are_refused" => Says("-ERR MULTI calls can not be nested", "+QUEUED"),
        "a_client_that_leaves_runs_nothing" => AsksAtTheEnd("EXEC\r\n"),
        "nobody_sees_half_of_a_transaction" => Says(":750\r\n", ":751\r\n"),
        "a_mistake_while_queueing_aborts" => Runs("GET", "MULTI"),
        "an_error_while_running_stops_nothing" => Runs("APPEND k s", "STRLEN k"),
        "a_blocking_pop_does_not_block" => Says("*-1\r\n", "$-1\r\n"),
        "a_waiter_is_served_only_after_exec" => Runs("LPUSH jobs c", "RPUSH jobs c"),
        "a_change_to_a_watched_key_stops_exec" => Runs("WATCH a b", "WATCH a"),
        "every_kind_of_write_counts" => Runs("PERSIST k", "PING"),
        "what_changes_nothing_does_not_count" => Runs("SET k 2 NX", "SET k 1"),
        "expiring_counts" => Runs("SET k 1 PX 1000", "SET k 1"),
        "watches_end" => Runs("UNWATCH", "SELECT 0"),
        "watch_is_refused_in_a_transaction" => Runs("WATCH k", "PING"),
        "an_optimistic_counter_loses_nothing" => Runs("WATCH k", "UNWATCH"),
        "xadd_appends_an_entry" => Says("$3\r\n1-1", "+1-1"),
        "a_bad_xadd_changes_nothing" => Runs("XADD s 9-10 f v", "XADD s * f v"),
        "a_star_makes_the_next_id" => Runs("XADD s * f v", "XADD s 1-0 f v"),
        "xrange_gives_the_entries_between_two_ids" => Runs("XRANGE s 2-0 10-0", "XRANGE s 2-0 (10-0"),
        "a_stream_is_a_key_like_any_other" => Runs("WATCH s", "UNWATCH"),
        "xread_gives_what_comes_after_each_id" => Runs("XREAD STREAMS s 2-0", "XREAD STREAMS s 1-9"),
        "a_blocked_read_waits_for_a_later_entry" => Asks("5-0", "0-0"),
        "every_reader_gets_the_entry" => SaysOnlyOnce("*1\r\n*2"),
        "a_blocked_read_times_out" => Asks("$3\r\n400", "$2\r\n40"),
        "later_commands_wait_their_turn" => Runs("XREAD BLOCK 0 STREAMS s $|INCR k", "INCR k|XREAD BLOCK 0 STREAMS s $"),
        "waiting_is_free_and_leaves_nothing_behind" => Spins,
        "a_read_and_a_transaction_go_together" => Runs("XREAD BLOCK 0 STREAMS s $", "XREAD COUNT 1 BLOCK 0 STREAMS s $"),
        _ => panic!("no fault is planted for {check}"),
    }
}
