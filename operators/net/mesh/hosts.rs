//! The addresses of a cluster's processes.

use std::io;
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::time::Duration;

use super::error::ClusterError;

const DIAL_TIMEOUT: Duration = Duration::from_secs(3);

/// Opens no socket. With a secret it resolves no name either, since a peer's may appear only when the peer does.
pub(super) fn check(hosts: &[String], has_secret: bool) -> Result<(), ClusterError> {
    for (process, host) in hosts.iter().enumerate() {
        let invalid =
            |problem: &str| ClusterError::Invalid(format!("the address of process {process}, {host:?}, {problem}"));
        let parts = host.rsplit_once(':');
        if !parts.is_some_and(|(name, port)| !name.is_empty() && port.parse::<u16>().is_ok_and(|port| port > 0)) {
            return Err(invalid("is not of the form host:port"));
        }
        if hosts[..process].contains(host) {
            return Err(invalid("is also that of an earlier process"));
        }
        let is_loopback =
            || host.to_socket_addrs().is_ok_and(|mut all| all.all(|a| a.ip().to_canonical().is_loopback()));
        if !has_secret && !is_loopback() {
            return Err(invalid(
                "is not loopback, so the processes need a shared secret (GEOMON_SECRET, for the command)",
            ));
        }
    }
    Ok(())
}

pub(super) fn listen(host: &str) -> Result<TcpListener, ClusterError> {
    let listener = TcpListener::bind(host).and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
    listener.map_err(|error| ClusterError::Io(format!("cannot listen on {host}: {error}")))
}

pub(super) fn dial(host: &str) -> io::Result<TcpStream> {
    let mut last_error = io::Error::other("the name has no address");
    for address in host.to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, DIAL_TIMEOUT) {
            // The kernel can join a socket to itself, if nobody listens on the port and it picks that one as ours.
            Ok(tcp) if tcp.local_addr()? == address => last_error = io::ErrorKind::ConnectionRefused.into(),
            Ok(tcp) => return Ok(tcp),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(second: &str, has_secret: bool) -> String {
        check(&["127.0.0.1:2101".into(), second.into()], has_secret).err().map(|e| e.to_string()).unwrap_or_default()
    }

    #[test]
    fn only_loopback_goes_without_a_secret() {
        assert!(problem("0.0.0.0:2102", false).contains("secret"));
        assert_eq!(problem("0.0.0.0:2102", true), "");
        assert_eq!(problem("[::1]:2102", false), "");
    }

    #[test]
    fn malformed_and_repeated_addresses_are_named() {
        for host in ["127.0.0.1", "127.0.0.1:0", "127.0.0.1:70000", ":2102"] {
            assert!(problem(host, true).contains(&format!("{host:?}, is not of the form")));
        }
        assert!(problem("127.0.0.1:2101", true).contains("earlier process"));
    }
}
