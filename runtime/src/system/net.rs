//! The one place where HTTP clients are set up.

use reqwest::{ClientBuilder, NoProxy, Proxy, redirect};
use url::{Host, Url};

/// A client for requests to `url`, with the proxy that `variable` names for it. It follows no redirect,
/// since one could carry a key elsewhere. The system's certificates are loaded only if there will be TLS.
pub(crate) fn client(
    url: &Url,
    variable: impl Fn(&str) -> Option<String>,
) -> reqwest::Result<ClientBuilder> {
    // This fails only if a provider is installed already, perhaps by a program that embeds the runtime.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds with only a C compiler"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("skillrun/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .no_proxy();
    let variable = |name: &str| {
        [name, &name.to_uppercase()]
            .into_iter()
            .filter_map(&variable)
            .find(|value| !value.is_empty())
    };
    let proxy = variable(&format!("{}_proxy", url.scheme())).or_else(|| variable("all_proxy"));
    let proxy = proxy.filter(|_| !is_loopback(url));
    if let Some(proxy) = &proxy {
        let exceptions = variable("no_proxy").and_then(|list| NoProxy::from_string(&list));
        builder = builder.proxy(Proxy::all(proxy)?.no_proxy(exceptions));
    }
    let tls = url.scheme() == "https" || proxy.is_some_and(|proxy| proxy.starts_with("https:"));
    Ok(if tls {
        builder
    } else {
        builder.tls_certs_only([])
    })
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// The innermost cause, such as "connection refused". The outer ones hold the URL, which may have a key in it.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .unwrap_or(error)
        .to_string()
}
