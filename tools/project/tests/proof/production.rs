//! Gives nginx, memcached and redis-server the command line that a project's program has.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command};
use std::{fs, io};

use five_servers_harness::machine::find_program;
use five_servers_harness::process::Guardian;
use five_servers_harness::{procfs, wait_until};
use nix::unistd::Pid;

use crate::faults::Fault;
use crate::relay;

const ANY_PORT: &str = "127.0.0.1:0";

/// Serves until it is killed.
pub(crate) fn wrap(project: &str, fault: Option<Fault>, flags: &[String]) -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let _removal = Guardian::of_directory(folder.path())?;
    // None of them can tell us its port, and another check may take the one that we find.
    for _ in 0..10 {
        let address = TcpListener::bind(ANY_PORT)?.local_addr()?;
        let mut settings = settings(project, address, flags);
        if let Some(Fault::Setting(right, wrong)) = fault {
            assert!(settings.contains(right), "there is no setting {right}");
            settings = settings.replace(right, wrong);
        }
        let mut child = command(project, &settings, folder.path())?.stdout(io::stderr()).spawn()?;
        if !comes_to_listen(&mut child, address) {
            continue;
        }
        if let Some(fault) = fault.filter(|it| !matches!(it, Fault::Setting(..))) {
            let listener = TcpListener::bind(ANY_PORT)?;
            println!("listening on {}", listener.local_addr()?);
            return relay::run(&listener, address, fault);
        }
        println!("listening on {address}");
        return child.wait().map(drop);
    }
    Err(io::Error::other("it does not start"))
}

/// nginx's configuration, or the others' arguments.
fn settings(project: &str, address: SocketAddr, flags: &[String]) -> String {
    let values =
        |flag: &'static str| flags.chunks(2).filter(move |it| it[0] == flag).map(|it| &it[1]);
    let value = |flag| values(flag).next().expect("the checks give that flag");
    let port = address.port();
    match project {
        "proxy" => {
            let servers = values("--backend").map(|it| format!("server {it} max_fails=0;"));
            include_str!("nginx.conf")
                .replace("@LISTEN@", &address.to_string())
                .replace("@BACK_ENDS@", &String::from_iter(servers))
                .replace("@TIMEOUT@", value("--timeout"))
        }
        // It looks at the user's name only if it is started by root.
        "cache" => format!("-l 127.0.0.1 -p {port} -U 0 -u root -m {}", value("--memory")),
        _ => format!("--bind 127.0.0.1 --port {port} --save  --loglevel warning"),
    }
}

fn command(project: &str, settings: &str, folder: &Path) -> io::Result<Command> {
    let name = match project {
        "proxy" => "nginx",
        "cache" => "memcached",
        _ => "redis-server",
    };
    let program = find_program(name).ok_or_else(|| io::Error::other(format!("install {name}")))?;
    let mut command = Command::new(program);
    if project == "proxy" {
        fs::write(folder.join("nginx.conf"), settings)?;
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder);
    } else {
        command.args(settings.split(' '));
    }
    command.current_dir(folder);
    Ok(command)
}

fn comes_to_listen(child: &mut Child, address: SocketAddr) -> bool {
    let pid = Pid::from_raw(child.id().cast_signed());
    let listens = || procfs::listeners(address.port()).any(|socket| procfs::holds(pid, &socket));
    wait_until("it listens, or has ended", || listens() || !matches!(child.try_wait(), Ok(None)));
    listens()
}
