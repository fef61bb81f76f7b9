//! The one place where HTTP clients are set up.

use std::{io, time::Duration};

use reqwest::{Certificate, ClientBuilder, NoProxy, Proxy, redirect};
use url::Url;

use crate::{base::credential::is_loopback, config};

/// Names a PEM file of roots to trust beside the system's, as for a proxy that inspects TLS.
const EXTRA_ROOTS: &str = "NODE_EXTRA_CA_CERTS";
const EXCHANGE_TIME: Duration = Duration::from_secs(30);
const EXCHANGE_BYTES: usize = 1 << 20;

/// A client for requests to `url`, with the proxy that `variable` names for it. It follows no redirect,
/// since one could carry a key elsewhere. The system's certificates are loaded only if there will be TLS.
pub(crate) fn client(
    url: &Url,
    variable: impl Fn(&str) -> Option<String>,
) -> io::Result<ClientBuilder> {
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
        builder = builder.proxy(
            Proxy::all(proxy)
                .map_err(io::Error::other)?
                .no_proxy(exceptions),
        );
    }
    let tls = url.scheme() == "https" || proxy.is_some_and(|proxy| proxy.starts_with("https:"));
    Ok(match variable(EXTRA_ROOTS) {
        _ if !tls => builder.tls_certs_only([]),
        Some(path) => builder.tls_certs_merge(extra_roots(&path)?),
        None => builder,
    })
}

fn extra_roots(path: &str) -> io::Result<Vec<Certificate>> {
    let pem =
        fs_err::read(path).map_err(|cause| io::Error::other(format!("{EXTRA_ROOTS}: {cause}")))?;
    let roots = Certificate::from_pem_bundle(&pem)
        .ok()
        .filter(|roots| !roots.is_empty());
    roots.ok_or_else(|| io::Error::other(format!("{EXTRA_ROOTS}: {path} holds no PEM certificate")))
}

/// One small request and its whole answer, as for a token. `connect_time` is how long the server has to pick up.
pub(crate) async fn exchange(
    request: http::Request<impl Into<reqwest::Body>>,
    host: &config::Host,
    connect_time: Duration,
) -> io::Result<http::Response<Vec<u8>>> {
    let request = reqwest::Request::try_from(request).map_err(io::Error::other)?;
    let origin = request.url().origin().ascii_serialization();
    let failed = |cause: reqwest::Error| {
        io::Error::other(format!("no answer from {origin}: {}", root_cause(&cause)))
    };
    let client = client(request.url(), |name| host.var(name).map(Into::into))?
        .connect_timeout(connect_time)
        .timeout(EXCHANGE_TIME)
        .build()
        .map_err(failed)?;
    let mut response = client.execute(request).await.map_err(failed)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend(chunk);
        if body.len() > EXCHANGE_BYTES {
            return Err(io::Error::other(format!(
                "the answer from {origin} is over 1 MB"
            )));
        }
    }
    Ok(http::Response::from(response).map(|_| body))
}

/// The innermost cause, such as "connection refused". The outer ones hold the URL, which may have a key in it.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .unwrap_or(error)
        .to_string()
}
