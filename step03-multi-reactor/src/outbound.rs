//! Connections that a worker makes, and then serves as it does those that it is handed.

use std::io;
use std::time::Duration;

use five_servers_common::{Service, Session};
use step01_blocking::Client;
use step02_single_reactor::{Connector, Target, Token};

use crate::connection_handle::WithHandles;
use crate::worker::Label;
use crate::{ConnectionHandle, Loop, Worker, run_task};

/// Names a [`Worker::connect`], to cancel it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConnectId(Token);

type Then = Box<dyn FnOnce(&mut Worker, io::Result<Client>)>;

pub(crate) struct Outbound {
    connector: Connector<Label>,
    then: Then,
}

impl Worker {
    /// Begins to connect, and later calls `then` with the result, on this loop. A name is looked up
    /// by the job pool. To reach a worker from one of its services, see [`ConnectionHandle::home`].
    ///
    /// A shutdown does not stop the tries, and does not wait for them. If the loop ends first,
    /// `then` is dropped and never called.
    ///
    /// ```no_run
    /// use five_servers_common::Echo;
    /// use step03_multi_reactor::{Target, Worker};
    ///
    /// fn call_home(worker: &mut Worker) {
    ///     worker.connect(Target::new("localhost:7000").retries(5), |worker, result| match result {
    ///         Ok(connected) => drop(worker.serve(connected, Echo)),
    ///         Err(error) => eprintln!("{error}"),
    ///     });
    /// }
    /// ```
    pub fn connect(
        &mut self,
        target: Target,
        then: impl FnOnce(&mut Self, io::Result<Client>) + 'static,
    ) -> ConnectId {
        let jobs = self.setup.jobs.clone();
        let on_the_pool = move |lookup| jobs.submit(lookup).map_err(io::Error::other);
        let token = self.outbound.insert_with(|token| Outbound {
            connector: Connector::new(target, Label::Outbound(token), on_the_pool),
            then: Box::new(then),
        });
        // Not at once, so that `then` never runs before we have returned.
        self.event_loop.set_timer(Duration::ZERO, Label::Outbound(token));
        ConnectId(token)
    }

    /// Cancels a [`connect`](Self::connect) of this loop, if it has not yet ended. Its closure is
    /// dropped.
    pub fn cancel_connect(&mut self, id: ConnectId) {
        if let Some(outbound) = self.outbound.remove(id.0) {
            outbound.connector.cancel(&mut self.event_loop);
        }
    }

    /// Serves a connection that [`connect`](Self::connect) has made. The service speaks first if it
    /// has a greeting. The idle timeout and the shutdown apply as they do to a client.
    pub fn serve(
        &mut self,
        connected: Client,
        service: impl Service + 'static,
    ) -> ConnectionHandle {
        let Client { socket, peer, local, .. } = connected;
        let (home, ticket) = (self.handle(), self.status.admit_outbound());
        let mut handle = None;
        self.event_loop.add_connection(socket, |token| {
            let connection = handle.insert(ConnectionHandle::new(home, token)).clone();
            Session::open(ticket, peer, local, || {
                WithHandles::make(connection, |_| Box::new(service))
            })
        });
        handle.expect("the session has been opened")
    }

    pub(crate) fn advance_outbound(&mut self, token: Token) {
        let Some(outbound) = self.outbound.get_mut(token) else { return };
        if let Some(result) = outbound.connector.advance(&mut self.event_loop) {
            let Outbound { then, .. } = self.outbound.remove(token).expect("it was there just now");
            run_task(|worker| then(worker, result), self);
        }
    }
}
