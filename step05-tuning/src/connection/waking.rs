//! A connection that waits for more than its client. As in the rest of `Connection`, nothing here
//! waits.
//!
//! Its bell posts its token to the worker, which treats that as one more event on its socket.

use std::io;
use std::sync::Arc;
use std::task::{Wake, Waker};

use five_servers_common::{Session, Wait};
use step01_blocking::Clock;
use step02_single_reactor::Token;
use step03_multi_reactor::LoopHandle;
use step04_coroutines::Direction;

use super::{Connection, Progress};
use crate::worker::Worker;

struct Bell {
    home: LoopHandle<Worker>,
    token: Token,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let token = self.token;
        let _ = self.home.run_in_loop(move |worker| worker.wake(token));
    }
}

impl Connection<'_> {
    /// Starts a wait. Call it once, and then `receive_unless_paused` and `has_news` after each
    /// event.
    pub(crate) fn begin_wait(&mut self, session: &mut Session, clock: Clock) -> io::Result<Wait> {
        let (reactor, token) = (self.reactor, self.token);
        // The driver is borrowed only for a moment, since this may call a service, which may
        // suspend.
        let wait = session.begin_wait(
            || reactor.driver().socket(token).addresses(),
            || Ok(Waker::from(Arc::new(Bell { home: reactor.home.clone(), token }))),
        )?;
        self.waker = session.waker().cloned();
        self.idle.begin_wait_for_news(clock, session, reactor.driver().socket(token))?;
        Ok(wait)
    }

    /// Does what `wait` is for, as far as it can. It is done if the session has been given input or
    /// its end of file.
    pub(crate) fn receive_unless_paused(
        &mut self,
        session: &mut Session,
        wait: Wait,
    ) -> io::Result<Progress<()>> {
        let (reactor, token) = (self.reactor, self.token);
        if wait.sends && session.send_held_output(|output| reactor.driver().send(token, output))? {
            self.idle.restart();
        }
        if !wait.reads {
            if wait.watches_for_reset {
                self.check_connected()?;
                reactor.driver().watch_for_reset(token)?;
            }
            return Ok(Progress::Blocked(Direction::Read));
        }
        self.attempt(Direction::Read, |_| {
            reactor.buffers.equip(&mut session.input);
            let count = reactor.receive(token, &mut session.input)?;
            if count == 0 {
                session.input_ended();
            }
            Ok(())
        })
    }

    /// Whether to call the service, though there is no input. It fails if the connection must
    /// close.
    pub(crate) fn has_news(&mut self, session: &Session) -> io::Result<bool> {
        self.idle.has_news(session, self.reactor.driver().socket(self.token))
    }
}
