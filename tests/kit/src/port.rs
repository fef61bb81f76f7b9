//! Ports for other people's servers, which can't say which one they chose.

use std::{
    io::Read,
    net::{TcpListener, TcpStream},
};

/// A loopback port that the kernel gives to nobody else for the next minute.
///
/// It is left in TIME_WAIT, where only a server that asks for it by number, with `SO_REUSEADDR`, can have it.
pub fn reserved_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let mut client = TcpStream::connect(address).unwrap();
    // The end that closes first is the one that waits.
    drop(listener.accept().unwrap());
    assert_eq!(client.read(&mut [0]).unwrap(), 0);
    // A child that another thread is starting holds a copy of the listener until it has started.
    drop(listener);
    crate::wait_until("the port to close", || TcpStream::connect(address).is_err());
    address.port()
}
