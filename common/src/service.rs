//! The line between what is served and how.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::{Buffer, ConnectionName, ConnectionWaker, FileRange, Job, JobOutcome, Status};

/// A protocol, as one value per connection. It sees bytes and never a socket, so the same service
/// runs on all five servers.
///
/// A panic in any method closes that connection alone.
///
/// ```
/// use five_servers_common::{Buffer, Next, Service};
///
/// struct Shout;
///
/// impl Service for Shout {
///     fn advance(&mut self, input: &mut Buffer, output: &mut Buffer) -> Next {
///         output.append(&input.to_ascii_uppercase());
///         input.clear();
///         Next::Read
///     }
/// }
/// ```
pub trait Service {
    /// Consumes what it can of `input`, appends to `output`, and says what should happen next.
    ///
    /// Leave an unfinished message in `input`: a server that is stopping takes an empty `input`
    /// to mean that the client is between messages. Bounding its size is up to the service. The
    /// server bounds the total, and calls [`out_of_memory`](Self::out_of_memory) past that.
    fn advance(&mut self, input: &mut Buffer, output: &mut Buffer) -> Next;

    /// Called first. A greeting goes in `output`.
    fn opened(&mut self, _connection: &ConnectionInfo, _output: &mut Buffer) {}

    /// The client will send no more, though it may still be reading. `advance` is called again,
    /// and from now on asking to read closes the connection.
    fn input_ended(&mut self, _input: &mut Buffer, _output: &mut Buffer) {}

    /// The job of the last [`Next::Run`] is over.
    fn job_finished(&mut self, _outcome: JobOutcome, _output: &mut Buffer) {}

    /// All the output so far has been taken, to be sent. It need not have reached the client.
    fn output_drained(&mut self) {}

    /// The server is stopping, and the input holds all that the client has sent. Once that has been
    /// answered the connection will close, so the last reply may want to say so.
    fn server_stopping(&mut self) {}

    /// There is no memory for the rest of the message in `input`, so the connection is about to
    /// close. An error for the client goes in `output`.
    fn out_of_memory(&mut self, _input: &mut Buffer, _output: &mut Buffer) {}

    /// Asked after [`Next::Close`]. If this returns a service, the connection stays open and passes
    /// to that, with whatever is left in the input. This one is closed, and that one opened, once
    /// the output has been sent. A service that wraps another should pass this call on.
    fn successor(&mut self) -> Option<Box<dyn Service>> {
        None
    }

    /// Called last, however the connection ended, unless the service has panicked.
    fn closed(&mut self) {}
}

/// So that what a [`ServiceFactory`] makes can go wherever a service is asked for.
impl Service for Box<dyn Service> {
    fn advance(&mut self, input: &mut Buffer, output: &mut Buffer) -> Next {
        (**self).advance(input, output)
    }

    fn opened(&mut self, connection: &ConnectionInfo, output: &mut Buffer) {
        (**self).opened(connection, output);
    }

    fn input_ended(&mut self, input: &mut Buffer, output: &mut Buffer) {
        (**self).input_ended(input, output);
    }

    fn job_finished(&mut self, outcome: JobOutcome, output: &mut Buffer) {
        (**self).job_finished(outcome, output);
    }

    fn output_drained(&mut self) {
        (**self).output_drained();
    }

    fn server_stopping(&mut self) {
        (**self).server_stopping();
    }

    fn out_of_memory(&mut self, input: &mut Buffer, output: &mut Buffer) {
        (**self).out_of_memory(input, output);
    }

    fn successor(&mut self) -> Option<Box<dyn Service>> {
        (**self).successor()
    }

    fn closed(&mut self) {
        (**self).closed();
    }
}

/// What a service asks of the server.
///
/// The server first sends all the output, then does what is asked, and only then calls the service
/// again. That one rule keeps replies in order, and stops the server reading from a client that
/// does not read. Only [`ConnectionWaker::read_while_sending`] lifts it.
#[derive(Debug)]
pub enum Next {
    /// Wait for more input, or for a [`ConnectionWaker`] if the service has one.
    Read,
    /// Wait for more input without restarting the idle clock, so that a client cannot hold the
    /// connection by sending a message one byte at a time.
    ReadRest,
    /// Call again: the input may hold another message. Replies gather and leave together.
    Again,
    /// Wait this long, holding up nobody else.
    Sleep(Duration),
    /// Run work that blocks, and report to [`Service::job_finished`].
    Run(Job),
    /// Send part of a file.
    SendFile(FileRange),
    /// End the connection once the client has all the output.
    Close,
}

/// What a service is told about its connection.
#[derive(Debug)]
#[non_exhaustive]
pub struct ConnectionInfo<'a> {
    /// The connection's name in the log.
    pub name: ConnectionName,
    /// The client's address.
    pub peer: SocketAddr,
    /// The address that the client connected to.
    pub local: SocketAddr,
    /// The counts of the whole server.
    pub status: &'a Status,
    pub(crate) waker: &'a OnceLock<ConnectionWaker>,
}

impl ConnectionInfo<'_> {
    /// A way for any thread to have this service called again. A service that never asks pays
    /// nothing.
    pub fn waker(&self) -> ConnectionWaker {
        self.waker.get_or_init(ConnectionWaker::new).clone()
    }
}

/// Makes a service for each connection, on the thread that will serve it.
#[derive(Clone)]
pub struct ServiceFactory(Arc<dyn Fn() -> Box<dyn Service> + Send + Sync>);

impl ServiceFactory {
    /// A factory that calls `make`.
    pub fn new<S: Service + 'static>(make: impl Fn() -> S + Send + Sync + 'static) -> Self {
        Self(Arc::new(move || Box::new(make())))
    }

    /// A service for one new connection.
    pub fn make(&self) -> Box<dyn Service> {
        (self.0)()
    }
}
