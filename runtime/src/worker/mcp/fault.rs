//! What went wrong with a server, and whether it may pass.

use std::{error::Error, time::Duration};

use rmcp::{
    ServiceError,
    service::ClientInitializeError,
    transport::{auth::AuthError, streamable_http_client::StreamableHttpError},
};
use tokio::time::{sleep, timeout};

use crate::system::{net, process::ServerHandle};

const RETRIES: u32 = 3;
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(super) type Fault = Box<dyn Error + Send + Sync>;
type HttpError = StreamableHttpError<reqwest::Error>;

/// Which failures of an HTTP server a request is sent again after.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Retry {
    /// Any that may pass, for a request that changes nothing.
    Always,
    /// Only those that show that the request was not acted on.
    IfUntouched,
}

impl Retry {
    pub async fn run<T, F>(self, mut request: impl FnMut() -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let mut retries = 0;
        loop {
            match request().await {
                Err(fault) if retries < RETRIES && self.covers(&fault) => {
                    sleep(asked_wait(&fault).unwrap_or(FIRST_WAIT * (1 << retries))).await;
                }
                result => return result,
            }
            retries += 1;
        }
    }

    pub fn covers(self, fault: &Fault) -> bool {
        let is_untouched = match http_error(fault) {
            Some(HttpError::HttpStatus(error)) => matches!(error.status, 429 | 503),
            Some(HttpError::Client(error)) => error.is_connect(),
            _ => return false,
        };
        is_untouched || self == Self::Always
    }
}

fn asked_wait(fault: &Fault) -> Option<Duration> {
    let HttpError::HttpStatus(error) = http_error(fault)? else {
        return None;
    };
    let seconds = error.retry_after.as_ref()?.parse().ok()?;
    Some(Duration::from_secs(seconds).min(LONGEST_WAIT))
}

fn transport_error(fault: &Fault) -> Option<&Fault> {
    match (fault.downcast_ref(), fault.downcast_ref()) {
        (Some(ClientInitializeError::TransportError { error, .. }), _)
        | (_, Some(ServiceError::TransportSend(error))) => Some(&error.error),
        _ => None,
    }
}

fn http_error(fault: &Fault) -> Option<&HttpError> {
    transport_error(fault)?.downcast_ref()
}

pub(super) fn wants_login(fault: &Fault) -> bool {
    match http_error(fault) {
        Some(HttpError::UnexpectedServerResponse(text)) => text.starts_with("HTTP 401"),
        Some(HttpError::AuthRequired(_) | HttpError::InsufficientScope(_)) => true,
        Some(HttpError::Auth(AuthError::AuthorizationRequired)) => true,
        _ => false,
    }
}

/// The innermost cause, since the outer ones hold type names and the URL, which may have a key in it.
pub(super) fn describe(fault: &Fault, server: &str) -> String {
    match http_error(fault) {
        _ if wants_login(fault) => format!(
            "it wants authorization. Run `skillrun mcp login {server}`, or give it a token in `headers`"
        ),
        Some(HttpError::Client(cause)) => net::root_cause(cause),
        _ => transport_error(fault).unwrap_or(fault).to_string(),
    }
}

pub(super) fn silence(waited: Duration, variable: &str) -> String {
    format!(
        "it gave no answer in {}. {variable} sets the wait, in milliseconds",
        humantime::format_duration(waited)
    )
}

/// Adds what the server's process has to say. If it has ended, that is the real cause.
pub(super) async fn explain(cause: String, process: Option<&ServerHandle>) -> String {
    let Some(process) = process else { return cause };
    let exit = timeout(Duration::from_millis(500), process.ended())
        .await
        .ok()
        .flatten();
    let cause = exit.map_or(cause, |exit| format!("it {exit}"));
    match process.stderr().trim() {
        "" => cause,
        said => format!("{cause}. It said:\n{said}"),
    }
}

/// `None` if the server's process ends first. Its output may stay open, held by a child of its own.
pub(super) async fn unless_ended<T>(
    process: Option<&ServerHandle>,
    work: impl Future<Output = T>,
) -> Option<T> {
    let Some(process) = process else {
        return Some(work.await);
    };
    let ended = async {
        process.ended().await;
        // An answer may still be in the pipe.
        tokio::time::sleep(Duration::from_millis(500)).await;
    };
    tokio::select! {
        biased;
        result = work => Some(result),
        () = ended => None,
    }
}
