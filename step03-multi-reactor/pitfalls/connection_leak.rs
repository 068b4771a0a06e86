//! An echo server whose connections are shared objects with callbacks, as in many C++ libraries.
//! This is the sound form, and `connection-leak.patch` breaks it.

use std::cell::{OnceCell, RefCell};
use std::process::ExitCode;
use std::rc::Rc;

use five_servers_common::options::ServerOptions;
use five_servers_common::{Buffer, Next, Service, ServiceFactory, program};
use step03_multi_reactor::Server;

const HISTORY: usize = 64 * 1024;

type OnMessage = Box<dyn Fn(&[u8])>;

struct Connection {
    /// The last bytes that it received.
    history: RefCell<Vec<u8>>,
    on_message: OnceCell<OnMessage>,
}

impl Connection {
    fn open() -> Rc<Self> {
        let history = RefCell::new(vec![b' '; HISTORY]);
        let connection = Rc::new(Self { history, on_message: OnceCell::new() });
        // The connection owns its callback, so the callback must not own the connection.
        let this = Rc::downgrade(&connection);
        let on_message = move |bytes: &[u8]| {
            if let Some(this) = this.upgrade() {
                this.remember(bytes);
            }
        };
        connection.on_message.get_or_init(|| Box::new(on_message));
        connection
    }

    fn remember(&self, bytes: &[u8]) {
        let mut history = self.history.borrow_mut();
        history.extend_from_slice(bytes);
        history.drain(..bytes.len());
    }
}

struct Remembering(Rc<Connection>);

impl Service for Remembering {
    fn advance(&mut self, input: &mut Buffer, output: &mut Buffer) -> Next {
        if let Some(on_message) = self.0.on_message.get() {
            on_message(input);
        }
        output.append(input);
        input.clear();
        Next::Read
    }
}

fn main() -> ExitCode {
    let options = ServerOptions::new(std::env::args().nth(1).unwrap_or("127.0.0.1:8888".into()));
    program::run(|| {
        let services = ServiceFactory::new(|| Remembering(Connection::open()));
        let server = Server::builder(&options).workers(1).start(services)?;
        println!("listening on {}", server.address());
        server.run()
    })
}
