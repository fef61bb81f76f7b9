//! The one place where HTTP clients are set up.

/// Building a client loads the system's certificates, so do it only when a request is due.
pub(crate) fn client() -> reqwest::ClientBuilder {
    // This fails only if a provider is installed already, perhaps by a program that embeds the runtime.
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().user_agent(concat!("skillrun/", env!("CARGO_PKG_VERSION")))
}

/// The innermost cause, such as "connection refused". The outer ones hold the URL, which may have a key in it.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
