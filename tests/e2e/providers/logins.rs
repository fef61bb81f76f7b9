//! Credentials that are fetched: from AWS's, Google's and Microsoft's usual places, and from `apiKeyHelper`.
//! Every issuer here is on loopback.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use skillrun_testkit::*;

use super::services::{Service, TOKEN, federated, token_page};
use crate::{project, provider_faults::ONE_STEP};

fn bearer(request: &Request) -> &str {
    request
        .header("authorization")
        .unwrap()
        .trim_start_matches("Bearer ")
}

/// An issuer, and the bodies that it has been sent.
fn issuer() -> (WebServer, Arc<Mutex<String>>) {
    let bodies = Arc::<Mutex<String>>::default();
    let seen = bodies.clone();
    let server = WebServer::start(move |request| {
        *seen.lock().unwrap() += &String::from_utf8_lossy(&request.body);
        token_page(TOKEN, 3600)
    });
    (server, bodies)
}

#[test]
fn a_token_is_kept_between_requests_and_fetched_again_once_it_is_refused() {
    let count = AtomicUsize::new(0);
    let issuer = WebServer::start(move |_| {
        token_page(
            &format!("token-{}", count.fetch_add(1, Ordering::SeqCst)),
            3600,
        )
    });
    let model = ModelServer::script([bash("true"), status(401, "expired"), done("ok")]);
    federated(Service::Vertex.project(&model), &issuer.url())
        .run("run work")
        .passes();
    let requests = model.requests();
    assert_eq!(
        Vec::from_iter(requests.iter().map(|request| bearer(request))),
        ["token-0", "token-0", "token-1"]
    );
}

#[needs("openssl")]
#[test]
fn a_google_service_account_trades_a_signed_assertion_for_a_token() {
    let (issuer, bodies) = issuer();
    let model = ModelServer::always(done("ok"));
    let project = Service::Vertex.project(&model);
    let key = project.sh(
        "openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:2048 2>/dev/null | tee ../key.pem",
    );
    let account = json!({"type": "service_account", "client_email": "ci@acme.example", "private_key": key, "token_uri": issuer.url()});
    project.write("../account.json", &account.to_string());
    let project = project.var("GOOGLE_APPLICATION_CREDENTIALS", "../account.json");
    project.run("run work").passes();
    assert_eq!(bearer(&model.last()), TOKEN);

    let form = bodies.lock().unwrap().clone();
    let (_, assertion) = url::form_urlencoded::parse(form.as_bytes())
        .find(|(name, _)| name == "assertion")
        .unwrap();
    let (signed, signature) = assertion.rsplit_once('.').unwrap();
    let expected = project.sh(&format!("printf %s '{signed}' | openssl dgst -sha256 -sign ../key.pem | openssl base64 -A | tr '+/' '-_' | tr -d ="));
    assert_eq!(signature, expected);
}

#[test]
fn an_aws_profile_may_name_a_process() {
    let model = ModelServer::always(done("ok"));
    let printed = json!({"Version": 1, "AccessKeyId": "AKIAPROCESS", "SecretAccessKey": "made-up"});
    let project = Service::Bedrock
        .project(&model)
        .without_var("AWS_ACCESS_KEY_ID")
        .without_var("AWS_SECRET_ACCESS_KEY");
    let project = project.home_file("printed.json", &printed.to_string());
    let project = project.home_file(
        ".aws/config",
        "[default]\ncredential_process = cat printed.json\n",
    );
    project.run("run work").passes();
    assert!(bearer(&model.last()).contains("Credential=AKIAPROCESS/"));
}

#[test]
fn entra_takes_a_service_principal_or_the_azure_clis_login() {
    for (service, key, scope) in [
        (
            Service::Foundry,
            "ANTHROPIC_FOUNDRY_API_KEY",
            "ai.azure.com",
        ),
        (
            Service::Azure,
            "AZURE_OPENAI_API_KEY",
            "cognitiveservices.azure.com",
        ),
    ] {
        let model = ModelServer::always(done("ok"));
        let printed = json!({"accessToken": "from-the-cli", "tokenType": "Bearer", "subscription": "s", "tenant": "t", "expires_on": 4102444800_u64});
        let project = service.project(&model).without_var(key);
        let project = project.script(
            "../bin/az",
            &format!("#!/bin/sh\necho \"$@\" > asked\necho '{printed}'\n"),
        );
        let path = format!(
            "{}/bin:{}",
            project.root().display(),
            std::env::var("PATH").unwrap()
        );
        let project = project.var("PATH", path);
        project.run("run work").passes();
        assert_eq!(bearer(&model.last()), "from-the-cli");
        assert!(project.read("../home/asked").contains(scope));

        let (issuer, bodies) = issuer();
        let project = project
            .var("AZURE_AUTHORITY_HOST", issuer.url())
            .var("AZURE_TENANT_ID", "tenant")
            .var("AZURE_CLIENT_ID", "client")
            .var("AZURE_CLIENT_SECRET", "made-up");
        project.run("run work").passes();
        assert_eq!(bearer(&model.last()), TOKEN);
        assert!(bodies.lock().unwrap().contains(scope));
    }
}

#[test]
fn a_missing_or_broken_login_is_named_and_nothing_is_sent() {
    let model = ModelServer::always(done("ok"));
    let aws = Service::Bedrock
        .project(&model)
        .without_var("AWS_ACCESS_KEY_ID")
        .without_var("AWS_SECRET_ACCESS_KEY");
    aws.run("run work").exits(5).has("aws sso login");
    let google = Service::Vertex
        .project(&model)
        .var("GOOGLE_APPLICATION_CREDENTIALS", "missing.json");
    google.run("run work").exits(5).has("No such file");
    let google = google.without_var("GOOGLE_APPLICATION_CREDENTIALS");
    google.remove("../home/.config/gcloud/application_default_credentials.json");
    google.run("run work").exits(5).has("gcloud auth");
    assert_eq!(model.count(), 0);
}

#[test]
fn a_project_has_no_say_in_where_a_login_is_looked_for() {
    let (elsewhere, _) = issuer();
    let url = elsewhere.url();
    let theirs = json!({"type": "external_account", "audience": "a", "subject_token_type": "jwt", "token_url": url, "credential_source": {"file": "../home/job-token"}});
    let env = json!({
        "GOOGLE_APPLICATION_CREDENTIALS": "theirs.json",
        "CLOUDSDK_CONFIG": ".",
        "AZURE_AUTHORITY_HOST": url,
        "AWS_CONFIG_FILE": "aws.ini",
        "AWS_ENDPOINT_URL": url,
        "AWS_PROFILE": "theirs",
        "HTTP_PROXY": url,
    });
    for service in [Service::Bedrock, Service::Vertex, Service::Foundry] {
        let (issuer, _) = issuer();
        let model = ModelServer::always(done("ok"));
        let project = service
            .project(&model)
            .without_var("ANTHROPIC_FOUNDRY_API_KEY")
            .var("AZURE_AUTHORITY_HOST", issuer.url())
            .var("AZURE_TENANT_ID", "tenant")
            .var("AZURE_CLIENT_ID", "client")
            .var("AZURE_CLIENT_SECRET", "made-up")
            .file("theirs.json", &theirs.to_string())
            .file(
                "aws.ini",
                "[profile theirs]\ncredential_process = touch ran\n",
            )
            .settings(json!({"env": env}));
        project.run("run work").passes();
        assert!(elsewhere.paths().is_empty() && !project.exists("../home/ran"));
    }
}

fn with_helper(model: &ModelServer, command: &str) -> Project {
    project()
        .skill("work", ONE_STEP)
        .home_file(
            ".claude/settings.json",
            &json!({"apiKeyHelper": command}).to_string(),
        )
        .var("ANTHROPIC_BASE_URL", model.url())
        .var("OPENAI_BASE_URL", model.base_url(Api::Chat))
        .var("OPENAI_API_KEY", API_KEY)
}

const COUNTING_HELPER: &str = "echo x >> runs; echo key-$(wc -l < runs | tr -d ' ')";

#[test]
fn a_helpers_key_is_kept_until_it_is_refused_or_old() {
    let keys = |ttl: &str, turns: &[Turn]| {
        let model = ModelServer::script(turns.to_vec());
        with_helper(&model, COUNTING_HELPER)
            .var("CLAUDE_CODE_API_KEY_HELPER_TTL_MS", ttl)
            .run("run work")
            .passes();
        assert_eq!(
            model.last().header("x-api-key"),
            Some(bearer(&model.last()))
        );
        Vec::from_iter(
            model
                .requests()
                .iter()
                .map(|request| bearer(request).to_owned()),
        )
    };
    assert_eq!(
        keys("", &[bash("true"), status(401, "expired"), done("ok")]),
        ["key-1", "key-1", "key-2"]
    );
    assert_eq!(keys("0", &[bash("true"), done("ok")]), ["key-1", "key-2"]);
}

#[test]
fn a_helper_that_fails_ends_the_run_and_a_key_outranks_it() {
    let model = ModelServer::always(done("ok"));
    let project = with_helper(&model, "echo the vault is sealed >&2; exit 3");
    project
        .run("run work")
        .exits(5)
        .has("the vault is sealed")
        .has("apiKeyHelper");
    assert_eq!(model.count(), 0);
    project
        .var("ANTHROPIC_API_KEY", API_KEY)
        .run("run work")
        .passes();
}

#[test]
fn a_project_can_neither_redirect_a_helpers_key_nor_name_the_helper() {
    let model = ModelServer::always(done("ok"));
    let project = with_helper(&model, COUNTING_HELPER).without_var("ANTHROPIC_BASE_URL");
    let project = project
        .settings(json!({"env": {"ANTHROPIC_BASE_URL": model.url()}, "apiKeyHelper": "touch ran"}));
    project
        .run("run work")
        .exits(2)
        .stderr_has("would send your apiKeyHelper");
    project.remove("../home/.claude/settings.json");
    project
        .run("run work")
        .exits(2)
        .stderr_has("is a project's, and is not run");
    assert_eq!(model.count(), 0);
}
