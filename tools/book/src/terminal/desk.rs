//! The reader's two terminals, for the length of one page.

use std::net::TcpListener;
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use five_servers_harness::terminal::Terminal;
use five_servers_harness::{comes_true, procfs};

use super::block::{Block, Kind};

/// The ports that the pages use.
const PORTS: [u16; 2] = [8888, 9999];
/// A first build can take minutes.
const LONGEST_RUN: Duration = Duration::from_secs(20 * 60);
const LONGEST_STOP: Duration = Duration::from_secs(15);
const MOMENT: Duration = Duration::from_millis(200);

pub(super) struct Desk {
    servers: Terminal,
    clients: Terminal,
    has_server: bool,
}

impl Desk {
    pub(super) fn open() -> Result<Self> {
        for port in PORTS {
            wait_until_free(port);
            // Otherwise the page's clients would go to somebody else's server.
            TcpListener::bind(("127.0.0.1", port))
                .with_context(|| format!("port {port} is needed"))?;
        }
        Ok(Self { servers: Terminal::open()?, clients: Terminal::open()?, has_server: false })
    }

    /// Has both terminals go to `folder`.
    pub(super) fn go_to(&mut self, folder: &Path) -> Result<()> {
        self.stop_server()?;
        let command = format!("cd '{}'", folder.display());
        self.servers.run(&command, LONGEST_STOP)?;
        self.clients.run(&command, LONGEST_STOP).map(drop)
    }

    /// Does what the block tells the reader to, and returns what they would see.
    pub(super) fn follow(&mut self, block: &Block) -> Result<String> {
        match block.kind {
            Kind::Run | Kind::Switch => {
                let (output, has_failed) = self.clients.attempt(&block.commands, LONGEST_RUN)?;
                ensure!(has_failed || !block.fails, "it should have failed:\n{output}");
                ensure!(!has_failed || block.fails, "a command failed:\n{output}");
                Ok(output)
            }
            Kind::Serve => self.start_server(&block.commands),
            Kind::Foreground => {
                self.servers.paste(&block.commands)?;
                thread::sleep(MOMENT);
                // The shell only repeats the command.
                self.servers.news();
                Ok(String::new())
            }
            Kind::Stop => self.stop_server()?.context("there is no server to stop"),
        }
    }

    fn start_server(&mut self, commands: &str) -> Result<String> {
        self.stop_server()?;
        self.servers.paste(commands)?;
        self.has_server = self.servers.wait_for("listening on ", LONGEST_RUN);
        ensure!(self.has_server, "no server:\n{}", self.servers.news());
        // A server logs a line or two more as it starts.
        thread::sleep(MOMENT);
        Ok(self.servers.news())
    }

    /// Presses Ctrl-C for the server, if there is one.
    pub(super) fn stop_server(&mut self) -> Result<Option<String>> {
        if !std::mem::take(&mut self.has_server) {
            return Ok(None);
        }
        let printed = self.servers.interrupt(LONGEST_STOP)?;
        for port in PORTS {
            wait_until_free(port);
        }
        Ok(Some(printed))
    }
}

/// The kernel takes a ring down after its process has gone, and until then the listener lives on.
fn wait_until_free(port: u16) {
    comes_true(Duration::from_secs(2), || procfs::listeners(port).next().is_none());
}
