//! Serving MCP on standard input and output.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use rmcp::{ServerHandler, ServiceExt, service::ServerInitializeError};
use skillrun_runtime::engine::Interrupt;
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};

/// Serves until the input ends, and raises `closed` at that moment: rmcp lets calls go on for some seconds more.
pub async fn serve(server: impl ServerHandler, closed: Interrupt) -> anyhow::Result<()> {
    let input = tokio::io::stdin().chain(End(closed));
    match server.serve((input, tokio::io::stdout())).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        started => _ = started?.waiting().await?,
    }
    Ok(())
}

/// An empty input that says when it is reached.
struct End(Interrupt);

impl AsyncRead for End {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context, _: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.0.raise_once(libc::SIGINT);
        Poll::Ready(Ok(()))
    }
}
