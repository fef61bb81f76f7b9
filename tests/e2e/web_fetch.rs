//! WebFetch, against a site on loopback.

use skillrun_testkit::*;

use crate::{
    project,
    tools::{Outcome, results_of},
};

fn site() -> WebServer {
    WebServer::start(|request| {
        let redirect = |to: &str| Page::new(302, "text/plain", "").header("location", to);
        match request.path.as_str() {
            "/page" => Page::new(
                200,
                "text/html",
                "<script>hidden()</script><h1>Title</h1><p>A &amp; <a href='/b'>B</a>",
            ),
            "/deep" => Page::new(200, "text/html", &"<a href='x'><div>".repeat(3000)),
            "/long" => Page::new(200, "text/plain", &"line\n".repeat(1_000_000)),
            "/binary" => Page::new(200, "application/zip", "PK\0\0"),
            "/moved" => redirect("/page"),
            "/loop" => redirect("/loop"),
            "/away" => redirect(&format!(
                "http://{}/page",
                request
                    .header("host")
                    .unwrap()
                    .replace("127.0.0.1", "localhost")
            )),
            _ => Page::new(404, "text/plain", "no such page"),
        }
    })
}

fn fetch(url: &str) -> Turn {
    call(
        "WebFetch",
        json!({"url": url, "prompt": "What does it say?"}),
    )
}

#[test]
fn fetches_text_from_a_host_that_a_rule_names() {
    let site = site();
    let paths = ["page", "moved", "deep", "long", "binary", "loop", "missing"];
    let calls = paths.map(|path| fetch(&format!("{}/{path}", site.url())));
    let [page, moved, deep, long, binary, looping, missing] =
        results_of(&project(), "WebFetch(domain:127.0.0.1)", calls);
    page.is("Title\n\nA & B (/b)");
    assert_eq!(moved, page);
    assert!(!deep.is_error);
    long.has("[Only the first 2 MB were fetched.]\n[The whole output is in ");
    binary.fails_with("application/zip, not text");
    looping.fails_with("redirects more than 10 times");
    missing.fails_with("HTTP 404 Not Found\nno such page");
}

#[test]
fn a_private_address_is_refused_however_it_is_written() {
    let site = site();
    let spellings = ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"];
    let calls = spellings.map(|host| fetch(&site.url().replace("127.0.0.1", host)));
    for refused in results_of(&project(), "WebFetch", calls) {
        refused.fails_with("private address");
    }
    assert_eq!(site.paths(), [""; 0]);
}

#[test]
fn a_redirect_to_another_host_is_reported_and_not_followed() {
    let site = site();
    let calls = [
        fetch(&format!("{}/away", site.url())),
        fetch("file:///notes.txt"),
    ];
    let [away, file] = results_of(&project(), "WebFetch(domain:127.0.0.1)", calls);
    away.has("redirects to another host. To go there, fetch http://localhost:");
    file.fails_with("not an http or https URL");
    assert_eq!(site.paths(), ["/away"]);
}
