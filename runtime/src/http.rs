//! The one place where HTTP clients are set up.

use reqwest::{ClientBuilder, NoProxy, Proxy, redirect};
use url::Url;

use crate::host::Host;

/// A client for requests to `url`. It follows no redirect, since one could carry a key elsewhere.
/// The system's certificates are loaded only if there will be TLS.
pub fn client_for(host: &Host, url: &Url) -> reqwest::Result<ClientBuilder> {
    // This fails only if a provider is installed already, and any provider will do.
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("skillrun/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .no_proxy();
    let variable = |name: &str| host.var(name).or_else(|| host.var(&name.to_uppercase()));
    let proxy = variable(&format!("{}_proxy", url.scheme())).or_else(|| variable("all_proxy"));
    let proxy = proxy.filter(|_| !is_loopback(url));
    if let Some(proxy) = proxy {
        builder =
            builder.proxy(Proxy::all(proxy)?.no_proxy(variable("no_proxy").and_then(NoProxy::from_string)));
    }
    let tls = url.scheme() == "https" || proxy.is_some_and(|proxy| proxy.starts_with("https:"));
    Ok(if tls { builder } else { builder.tls_certs_only([]) })
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(url::Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(url::Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(url::Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// An error with its causes. reqwest's own message says only that a request failed.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut causes: Vec<_> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    causes.dedup_by(|cause, before| before.contains(cause.as_str()));
    causes.join(": ")
}
