//! Properties, tried on generated input. The seed is fixed, so a failure repeats.

mod support;

use std::panic::{self, AssertUnwindSafe};

use five_servers_common::http::{self, Request, Response};
use five_servers_common::{Buffer, Echo, Lines, Next, Service};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use support::converse;

#[derive(Clone, Debug)]
enum Change {
    Append(usize),
    Fill(usize),
    Consume(Index),
    Truncate(Index),
    Remove(Index, Index),
}

fn change() -> impl Strategy<Value = Change> {
    prop_oneof![
        3 => (0..3000usize).prop_map(Change::Append),
        3 => (0..9000usize).prop_map(Change::Fill),
        4 => any::<Index>().prop_map(Change::Consume),
        1 => any::<Index>().prop_map(Change::Truncate),
        1 => any::<(Index, Index)>().prop_map(|(a, b)| Change::Remove(a, b)),
    ]
}

/// Answers with all that the framing decided.
fn mirror() -> Box<dyn Service> {
    let describe = |request: &Request| {
        let (headers, body) = (request.headers().count(), request.body().escape_ascii());
        Response::text(format!("{} {} {headers} {body}", request.method(), request.path()))
    };
    http::factory(describe).make()
}

/// Whole requests, and the parts that they are made of, so that most inputs get a long way in.
fn nearly_http() -> impl Strategy<Value = Vec<u8>> {
    let requests = select(vec![
        "GET /a?b HTTP/1.1\r\nHost: h\r\n\r\n",
        "HEAD / HTTP/1.0\nConnection: keep-alive\n\n",
        "POST / HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\nhello",
        "PUT / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n0\r\nT: 1\r\n\r\n",
    ]);
    let parts = select(vec![
        "POST / HTTP/1.1\r\nHost: h\r\n",
        "Transfer-Encoding: chunked\r\n\r\n",
        "Content-Length: 3\r\n",
        "1\r\na\r\n",
        "0\r\n",
        "\r\n",
        "\r",
        "\n",
    ]);
    let text = vec(prop_oneof![3 => requests, 2 => parts], 1..8);
    (text, vec(any::<(Index, u8)>(), 0..3)).prop_map(|(text, damage)| {
        let mut bytes = text.concat().into_bytes();
        for (at, byte) in &damage {
            *at.get_mut(&mut bytes) = *byte;
        }
        bytes
    })
}

fn cut<'a>(input: &'a [u8], places: &[Index]) -> Vec<&'a [u8]> {
    let mut places: Vec<_> = places.iter().map(|place| place.index(input.len() + 1)).collect();
    places.extend([0, input.len()]);
    places.sort();
    places.windows(2).map(|ends| &input[ends[0]..ends[1]]).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_buffer_holds_what_a_vector_would(changes in vec(change(), 0..40)) {
        let pattern: Vec<u8> = (0..251).cycle().take(10_000).collect();
        let (mut buffer, mut model, mut longest) = (Buffer::new(), Vec::new(), 0);
        for (step, change) in changes.into_iter().enumerate() {
            let (fresh, places) = (&pattern[step..], model.len() + 1);
            match change {
                Change::Append(count) => {
                    buffer.append(&fresh[..count]);
                    model.extend(&fresh[..count]);
                }
                Change::Fill(most) => {
                    let count = buffer.fill(|room| std::io::Read::read(&mut &fresh[..most], room))?;
                    prop_assert_eq!(count == 0, most == 0);
                    model.extend(&fresh[..count]);
                }
                Change::Consume(count) => {
                    buffer.consume(count.index(places));
                    model.drain(..count.index(places));
                }
                Change::Truncate(length) => {
                    buffer.truncate(length.index(places));
                    model.truncate(length.index(places));
                }
                Change::Remove(a, b) => {
                    let (a, b) = (a.index(places), b.index(places));
                    buffer.remove(a.min(b)..a.max(b));
                    model.drain(a.min(b)..a.max(b));
                }
            }
            longest = longest.max(model.len());
            prop_assert!(buffer[..] == model[..]);
            prop_assert!(buffer.capacity() <= 8 * longest + 8192);
        }
    }

    #[test]
    fn echo_returns_its_input_however_it_is_split(
        input in vec(any::<u8>(), 0..300),
        places in vec(any::<Index>(), 0..9),
    ) {
        prop_assert_eq!(converse(Box::new(Echo), cut(&input, &places)), input);
    }

    #[test]
    fn lines_answers_each_line_however_it_is_split(
        input in "[ab\r\n]{0,40}",
        places in vec(any::<Index>(), 0..9),
    ) {
        let expected: String = input.lines().map(|line| format!("Echo: {line}\n")).collect();
        let said = converse(Box::new(Lines::default()), cut(input.as_bytes(), &places));
        prop_assert_eq!(String::from_utf8(said)?, expected);
    }

    #[test]
    fn http_answers_the_same_however_it_is_split(
        input in nearly_http(),
        places in vec(any::<Index>(), 1..9),
    ) {
        let whole = converse(mirror(), [&input[..]]).escape_ascii().to_string();
        for pieces in [cut(&input, &places), input.chunks(1).collect()] {
            prop_assert_eq!(&converse(mirror(), pieces).escape_ascii().to_string(), &whole);
        }
    }

    /// Without a `Session`, which would contain the panic.
    #[test]
    fn no_input_panics_http(bytes in prop_oneof![nearly_http(), vec(any::<u8>(), 0..200)]) {
        let (mut service, mut input, mut output) = (mirror(), Buffer::new(), Buffer::new());
        let survived = panic::catch_unwind(AssertUnwindSafe(|| {
            for piece in bytes.chunks(7) {
                input.append(piece);
                while let Next::Again = service.advance(&mut input, &mut output) {}
            }
            service.input_ended(&mut input, &mut output);
            service.advance(&mut input, &mut output)
        }));
        prop_assert!(matches!(survived, Ok(Next::Read | Next::Again | Next::Close)));
    }
}
