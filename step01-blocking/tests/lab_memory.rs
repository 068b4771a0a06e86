//! Accepting when memory is short. The limit is the whole process's, so this test has its own.

use std::io::ErrorKind;
use std::net::TcpStream;

use five_servers_common::memory::ensure_headroom;
use five_servers_common::options::ServerOptions;
use five_servers_examples::skip;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::SockFlag;
use step01_blocking::Listener;

#[test]
fn a_client_stays_in_the_queue_while_memory_is_short() {
    let (soft, hard) = getrlimit(Resource::RLIMIT_AS).unwrap();
    setrlimit(Resource::RLIMIT_AS, soft.min(512 << 20), hard).unwrap();
    let listener = Listener::bind(&ServerOptions::new("127.0.0.1:0"), SockFlag::empty()).unwrap();
    let streams = [(); 2].map(|()| TcpStream::connect(listener.address()).unwrap());

    // Never written to, so these take address space and no memory.
    let block = |_| ensure_headroom(0).ok().map(|()| Vec::<u8>::with_capacity(4 << 20));
    let ballast = Vec::from_iter((0..128).map_while(block));
    if ensure_headroom(0).is_ok() {
        return skip("it is running under emulation, where the limit has no effect");
    }
    let accepted = listener.accept().map(drop).map_err(|error| error.kind());
    drop(std::hint::black_box(ballast));
    assert_eq!(
        accepted,
        Err(ErrorKind::OutOfMemory),
        "`ensure_headroom(0)` fails, and `accept` should return its error"
    );
    let next = listener.accept().expect("there is memory again").peer;
    assert_eq!(
        next,
        streams[0].local_addr().unwrap(),
        "the first client was lost; ask for headroom before taking one"
    );
}
