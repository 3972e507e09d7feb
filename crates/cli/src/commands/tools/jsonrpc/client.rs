//! Reaches the client, which listens on a pipe or a port.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use anyhow::Context;
use tendon_ports::{Backoff, deadline_in};

const PATIENCE: Duration = Duration::from_secs(30);

#[cfg(unix)]
type Pipe = std::os::unix::net::UnixStream;
#[cfg(windows)]
type Pipe = std::fs::File;

pub fn on_pipe(name: &str) -> anyhow::Result<Pipe> {
    once_it_listens(&format!("the pipe `{name}`"), || open(name))
}

pub fn on_port(port: u16) -> anyhow::Result<TcpStream> {
    let socket =
        once_it_listens(&format!("port {port}"), || TcpStream::connect((Ipv4Addr::LOCALHOST, port)))?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

/// Microsoft's client starts the server first and listens afterwards, and tendon can be the quicker.
fn once_it_listens<T>(place: &str, connect: impl Fn() -> io::Result<T>) -> anyhow::Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
        let (mut backoff, deadline) =
            (Backoff::new(Duration::from_millis(2)).gentle(), deadline_in(PATIENCE));
        loop {
            let error = match connect() {
                Ok(connection) => return Ok(connection),
                Err(error) => error,
            };
            let is_early = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused);
            if !is_early || !backoff.wait_until(deadline, None, format!("a client on {place}")).await {
                return Err(error).with_context(|| format!("cannot connect to {place}"));
            }
        }
    })
}

/// .NET keeps a pipe that has only a name in the temporary folder.
#[cfg(unix)]
fn open(name: &str) -> io::Result<Pipe> {
    if name.contains('/') {
        return Pipe::connect(name);
    }
    Pipe::connect(std::env::temp_dir().join(format!("CoreFxPipe_{name}")))
}

#[cfg(windows)]
fn open(name: &str) -> io::Result<Pipe> {
    const PIPES: &str = r"\\.\pipe\";
    let name = name.strip_prefix(PIPES).unwrap_or(name).trim_start_matches('\\');
    Pipe::options().read(true).write(true).open(format!("{PIPES}{name}"))
}
