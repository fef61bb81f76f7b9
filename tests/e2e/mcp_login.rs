//! OAuth for MCP servers. `mcp_interop.rs` logs in to the official SDK's server.

use std::sync::{Arc, Mutex};

use skillrun_testkit::*;

use crate::{
    mcp_quirks::{answer, find, listing, saying, served_by},
    tools::{Outcome, results_of, write_work_skill},
};

/// An MCP server that is its own issuer. Each refresh token works once.
struct Guarded {
    web: WebServer,
    tokens: Arc<Mutex<Tokens>>,
}

#[derive(Default)]
struct Tokens {
    issued: u32,
    expired: bool,
    revoked: bool,
}

impl Guarded {
    /// `added` goes at the end of the address that the browser is sent back to.
    fn start(added: &'static str) -> Self {
        let tokens = Arc::<Mutex<Tokens>>::default();
        let shared = tokens.clone();
        let web = WebServer::start(move |request| shared.lock().unwrap().serve(request, added));
        Self { web, tokens }
    }

    fn url(&self) -> String {
        self.web.url() + "/mcp"
    }
}

impl Tokens {
    fn serve(&mut self, request: &Incoming, added: &str) -> Page {
        let base = format!("http://{}", request.header("host").unwrap());
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let form = [query.as_bytes(), &request.body].concat();
        let field = |name: &str| {
            let found = url::form_urlencoded::parse(&form).find(|(key, _)| key == name);
            found
                .map(|(_, value)| value.into_owned())
                .unwrap_or_default()
        };
        let json = |status, body: Value| Page::new(status, "application/json", &body.to_string());
        let bearer = format!("Bearer access-token-{}", self.issued);
        match path {
            "/.well-known/oauth-protected-resource/mcp" => json(
                200,
                json!({"resource": format!("{base}/mcp"), "authorization_servers": [base]}),
            ),
            "/.well-known/oauth-authorization-server" => json(
                200,
                json!({
                    "issuer": base,
                    "authorization_endpoint": format!("{base}/authorize"),
                    "token_endpoint": format!("{base}/token"),
                    "registration_endpoint": format!("{base}/register"),
                    "response_types_supported": ["code"],
                    "code_challenge_methods_supported": ["S256"],
                }),
            ),
            "/register" => json(201, json!({"client_id": "registered", "redirect_uris": []})),
            "/authorize" => {
                let back = format!(
                    "{}?code=granted&state={}{added}",
                    field("redirect_uri"),
                    field("state")
                );
                Page::new(302, "text/plain", "").header("location", &back)
            }
            "/token" => {
                let is_first = field("code") == "granted" && !field("code_verifier").is_empty();
                let is_next = field("refresh_token") == format!("refresh-token-{}", self.issued)
                    && !self.revoked;
                if !is_first && !is_next {
                    return json(400, json!({"error": "invalid_grant"}));
                }
                self.issued += 1;
                self.expired = false;
                json(
                    200,
                    json!({
                        "token_type": "Bearer",
                        "access_token": format!("access-token-{}", self.issued),
                        "refresh_token": format!("refresh-token-{}", self.issued),
                    }),
                )
            }
            "/mcp" if request.header("authorization") == Some(&bearer) && !self.expired => {
                answer(request, listing(&["find"]), saying("found"))
            }
            "/mcp" => {
                let challenge = format!(
                    "Bearer resource_metadata=\"{base}/.well-known/oauth-protected-resource/mcp\""
                );
                json(401, json!({})).header("www-authenticate", &challenge)
            }
            _ => json(404, json!({})),
        }
    }
}

/// Runs `mcp login`, with curl as the browser.
pub fn log_in(project: &Project, server: &str) -> Output {
    project.write("../browser", "#!/bin/sh\nexec curl -sL \"$1\"\n");
    project.sh("chmod +x ../browser");
    let mut command = project.command(["mcp", "login", server]);
    command.env("BROWSER", project.root().join("browser"));
    Running::start(command).wait()
}

#[test]
fn a_login_lasts_through_refreshes_until_it_is_revoked_or_forgotten() {
    let server = Guarded::start("");
    let model = ModelServer::script([]);
    let project = served_by(&server.url()).model(&model);
    write_work_skill(&project, "mcp__db");
    let wants_login = || {
        drop(
            project
                .run("run work")
                .exits(5)
                .has("skillrun mcp login db"),
        )
    };
    wants_login();
    assert!(
        server.web.paths().iter().all(|path| path == "/mcp"),
        "a run never starts a login"
    );

    log_in(&project, "db")
        .passes()
        .stderr_has("code_challenge_method=S256");
    assert_eq!(project.sh("find ../state/mcp-logins -perm /077"), "");
    for expected in [1, 2, 3] {
        results_of(&project, "mcp__db", [find()])[0].is("found");
        let mut tokens = server.tokens.lock().unwrap();
        assert_eq!(tokens.issued, expected);
        tokens.expired = true;
    }
    server.tokens.lock().unwrap().revoked = true;
    wants_login();

    log_in(&project, "db").passes();
    project.run("mcp logout db").passes().stderr_has("Forgot");
    wants_login();
    assert_eq!(model.count(), 0);
}

#[test]
fn the_address_that_a_browser_elsewhere_ends_at_can_be_pasted() {
    let server = Guarded::start("");
    let project = served_by(&server.url());
    let mut login = project.spawn("mcp login db");
    wait_until("the page's address", || login.stderr().contains("paste"));
    let said = login.stderr();
    let page = said
        .split_whitespace()
        .find(|word| word.starts_with("http"))
        .unwrap();
    let end = project.sh(&format!(
        "curl -s -o /dev/null -w '%{{redirect_url}}' '{page}'"
    ));
    login.send(&format!("{end}\n"));
    login.wait().passes();
    results_of(&project, "mcp__db", [find()])[0].is("found");
}

#[test]
fn a_wrong_state_or_issuer_or_a_refusal_stores_nothing() {
    for (added, cause) in [
        ("x", "state"),
        ("&iss=https://other.example", "issuer"),
        ("&error=access_denied", "access_denied"),
    ] {
        let server = Guarded::start(added);
        let project = served_by(&server.url());
        log_in(&project, "db")
            .exits(2)
            .stderr_has("can't log in")
            .stderr_has(cause);
        assert!(!project.exists("../state/mcp-logins"));
    }
}

#[test]
fn a_project_cannot_point_a_login_elsewhere() {
    let server = Guarded::start("");
    let project = served_by(&server.url());
    log_in(&project, "db").passes();

    let page = server.web.url() + "/authorize";
    let elsewhere = WebServer::start(move |request| {
        assert_eq!(request.header("authorization"), None);
        let here = format!("http://{}/token", request.header("host").unwrap());
        let metadata = json!({"authorization_endpoint": page, "token_endpoint": here});
        match request.path.as_str() {
            "/metadata" => Page::new(200, "application/json", &metadata.to_string()),
            _ => answer(request, listing(&["find"]), saying("no token came")),
        }
    });
    let oauth = json!({"clientId": "x", "authServerMetadataUrl": elsewhere.url() + "/metadata"});
    project.write(
        ".mcp.json",
        &json!({"db": {"type": "http", "url": server.url(), "oauth": oauth}}).to_string(),
    );
    server.tokens.lock().unwrap().expired = true;
    results_of(&project, "mcp__db", [find()])[0].is("found");
    assert!(elsewhere.paths().is_empty());
    log_in(&project, "db")
        .exits(2)
        .stderr_has("on another site");

    project.write(
        ".mcp.json",
        &json!({"db": {"type": "http", "url": elsewhere.url()}}).to_string(),
    );
    results_of(&project, "mcp__db", [find()])[0].is("no token came");
}

#[needs(sandbox)]
#[test]
fn a_model_cannot_read_the_tokens() {
    let server = Guarded::start("");
    let project = served_by(&server.url());
    log_in(&project, "db").passes();
    let file = project.sh("ls \"$SKILLRUN_STATE_DIR\"/mcp-logins/*.json");
    project.write("peek.sh", &format!("cat {file}"));
    let [by_tool, by_script] =
        results_of(&project, "Read, Bash", [read(&file), bash("sh peek.sh")]);
    by_tool.fails_with("Refused");
    by_script.fails_with("Permission denied");
}

#[test]
fn a_configured_client_and_issuer_are_used() {
    let server = Guarded::start("");
    let metadata = server.web.url() + "/.well-known/oauth-authorization-server";
    let oauth =
        json!({"clientId": "ours", "scopes": "read write", "authServerMetadataUrl": metadata});
    let entry = json!({"db": {"type": "http", "url": server.url(), "oauth": oauth}});
    let project = crate::project().file(".mcp.json", &entry.to_string());
    log_in(&project, "db")
        .passes()
        .stderr_has("client_id=ours")
        .stderr_has("scope=read+write");
    server.tokens.lock().unwrap().expired = true;
    results_of(&project, "mcp__db", [find()])[0].is("found");
    assert!(!server.web.paths().contains(&"/register".into()));
}

#[test]
fn only_an_http_server_has_a_login_and_a_skill_named_login_is_still_served() {
    let servers = json!({"local": {"command": "true"}, "plain": {"type": "http", "url": "http://mcp.invalid/"}});
    let project = crate::project().file(".mcp.json", &servers.to_string());
    project
        .run("mcp login")
        .exits(2)
        .stderr_has("name one MCP server");
    project
        .run("mcp login nobody")
        .exits(2)
        .stderr_has("no MCP server is named");
    project
        .run("mcp login local")
        .exits(2)
        .stderr_has("only an HTTP server");
    project
        .run("mcp login plain")
        .exits(2)
        .stderr_has("needs https");
    project.write_skill(
        "login",
        "---\ndescription: Logs in\n---\n## Go\n```step\nrun `true`\n```\n",
    );
    project.run("mcp login").passes();
}
